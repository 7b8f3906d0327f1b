"""Bounds the models' time on one request, however many texts it brings and however often they are routed.

The unit is the encoder's time for one token. No clock is read, so the same request is always routed the same way.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from routing.classify.classifier import Classifier, Guess

FOR_MESSAGE = 350
# For all the turns of a history that the hub has no record of.
FOR_HISTORY = 200
# When the effort is spent, the first stage may go on for this much longer.
OVERDRAFT = 100


@dataclass
class Effort:
    left: int = FOR_MESSAGE
    # What has been paid for, by model and text.
    guesses: dict[tuple["Classifier[Any]", str], "Guess"] = field(default_factory=dict)
    # Whether the first stage has had to take the finer model's place.
    is_hurried: bool = False

    @property
    def is_exhausted(self) -> bool:
        return self.left <= -OVERDRAFT

    def renew_overdraft(self) -> None:
        """For a text that must be split, whatever was spent before it."""
        self.left = max(self.left, 0)
