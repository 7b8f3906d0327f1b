"""These give `hub/candidate.html` what it shows."""

from django import template

from agents.kinds.registry import KINDS
from hubsite.pages.candidate import describe_candidate

register = template.Library()
register.simple_tag(describe_candidate)


@register.filter
def takes_candidate(kind: str | None) -> bool:
    return kind in KINDS and "candidate" in KINDS[kind].fields
