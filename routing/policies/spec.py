"""Describes a policy as hub.yaml and the admin give it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from agents.config.spec import Paragraphs, Spec, Text, check_name
from agents.tools.registry import RegisteredTool

# As a policy's `tool`: every tool with side effects.
EVERY_TOOL = "*"


class PolicySpec(Spec):
    name: Annotated[str, AfterValidator(check_name)]
    tool: Text
    # Empty: always.
    when: Annotated[Paragraphs, Field(max_length=2000)] = ""
    effect: Literal["deny", "approve", "confirm", "allow"]
    # Groups, for `approve`. Empty: staff.
    approvers: tuple[Text, ...] = ()

    def applies_to(self, tool: RegisteredTool) -> bool:
        return self.tool == tool.name or (self.tool == EVERY_TOOL and tool.side_effects)
