from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from hubsite.management.base import HubCommand
from routing.classify.encoder import Encoder, EncoderError


class Command(HubCommand):
    help = "Download the encoder now, for a hub that will start offline."

    def handle(self, **options: Any) -> None:
        if settings.HUB_ENCODER.lower() == "none":
            self.note("HUB_ENCODER is none, so there is nothing to download.")
            return
        try:
            Encoder(settings.HUB_ENCODER)
        except EncoderError as error:
            raise CommandError(error) from None
        self.note(f"The encoder {settings.HUB_ENCODER} is ready.")
