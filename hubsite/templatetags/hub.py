import json
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

register = template.Library()

# The pages' scripts read this too.
TONES = {
    **dict.fromkeys(("answered", "succeeded", "allowed", "closed", "healthy"), "good"),
    **dict.fromkeys(("rerouted", "awaiting_approval", "needs_approval", "waiting", "half_open", "limited"), "warn"),
    **dict.fromkeys(("unconfigured", "refused", "declined", "skipped"), "warn"),
    **dict.fromkeys(("unmatched", "cancelled", "running", "disabled"), ""),
}


@register.filter
def in_words(name: str) -> str:
    return "result unknown" if name == "unknown" else name.replace("_", " ")


@register.filter
def state(name: str) -> SafeString:
    """A state in shape, word and colour. Whatever is not listed is a failure."""
    return format_html('<span class="state {}">{}</span>', TONES.get(name, "bad"), in_words(name))


@register.filter
def duration(ms: float) -> str:
    return f"{ms:.1f} ms" if ms < 10 else f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:.1f} s"


@register.filter
def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@register.simple_tag
def tones() -> dict[str, str]:
    return TONES
