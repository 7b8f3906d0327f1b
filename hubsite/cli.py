"""`agenthub` and `manage.py`."""

import gc
import os
import sys
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, load_command_class

from agents.support.extras import DISTRIBUTION
from agents.support.text import storable
from hubsite.boot.garbage import long_lived

COMMANDS = (
    "serve",
    "signin",
    "chat",
    "ask",
    "status",
    "doctor",
    "apply",
    "export",
    "diff",
    "history",
    "rollback",
    "rehearse",
    "promote",
    "eval",
    "examples",
    "keys",
    "prune",
    "erase",
    "backup",
    "download",
)


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hubsite.settings")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        with long_lived():
            django.setup()
    except ImproperlyConfigured as error:
        sys.exit(f"Error: {error}")
    gc.set_threshold(20_000, 10, 10)  # reference counting frees nearly all of a request's objects
    for position, argument in enumerate(sys.argv[1:], start=1):
        if storable(argument) != argument:
            sys.exit(f"Error: argument {position} is not UTF-8 text")
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(_overview())
    elif sys.argv[1:] == ["--version"]:
        print(version(DISTRIBUTION))
    else:
        execute_from_command_line()


def _overview() -> str:
    lines = [f"  {name:10}{load_command_class('hubsite', name).help}" for name in COMMANDS]
    more = "`agenthub COMMAND --help` describes one. `agenthub help` lists Django's own commands too."
    return "\n".join(["Usage: agenthub COMMAND", "", *lines, "", more])
