"""The options of the commands that read labelled files."""

from collections.abc import Mapping
from typing import Any

from django.core.management.base import CommandError, CommandParser

from routing.learning.labelled import USUAL, Columns, column_name

LABELLED_FILE = "CSV or JSON Lines with text and label, CSV of two columns with no header, or Rasa's nlu.yml"


def add_column_options(parser: CommandParser) -> None:
    for option, usual, what in (("--text-column", USUAL.text, "message"), ("--label-column", USUAL.label, "agent")):
        parser.add_argument(option, default=usual, type=column_name, metavar="NAME", help=f"the column of the {what}")


def chosen_columns(options: Mapping[str, Any]) -> Columns:
    columns = Columns(options["text_column"], options["label_column"])
    if not columns.text or not columns.label or columns.text == columns.label:
        raise CommandError("--text-column and --label-column must name two different columns")
    return columns
