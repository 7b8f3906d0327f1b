from typing import Any

from django.core.management.base import CommandParser

from agents import starter
from hubsite.boot import setup
from hubsite.management.base import HubCommand
from routing.classify.examples import with_reviewed
from routing.config import file, store
from routing.config.learned import live_labels, reviewed


class Command(HubCommand):
    help = "Print this hub's configuration as hub.yaml."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--with-labels", action="store_true", help="add reviewed messages, which are people's own, to the examples"
        )

    def handle(self, *, with_labels: bool, **options: Any) -> None:
        setup.prepare()
        if store.is_configured():
            config = store.load_config()
            labels = reviewed(live_labels())
            if with_labels:
                config = config.model_copy(update={"agents": with_reviewed(config.agents, labels)})
            elif labels:
                self.note(
                    f"{len(labels):,} correction(s) are left out, being people's messages. --with-labels adds them."
                )
            self.stdout.write(file.dump(config))
        else:
            self.note("This hub has never been configured. This is the starter committee that it would load.")
            self.stdout.write(file.dump(file.read(starter.CONFIG)))
