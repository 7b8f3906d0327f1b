from typing import Any

from agents import starter
from hubsite import setup
from hubsite.management.base import HubCommand
from routing.config import file, store


class Command(HubCommand):
    help = "Print this hub's configuration as hub.yaml."

    def handle(self, **options: Any) -> None:
        setup.prepare()
        if store.is_configured():
            self.stdout.write(file.dump(store.stored()))
        else:
            self.note("This hub has never been configured. This is the starter committee that it would load.")
            self.stdout.write(file.dump(file.read(starter.CONFIG)))
