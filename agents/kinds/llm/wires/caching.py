"""Claude caches a request only up to a mark, and a request may have four marks."""

from collections.abc import Sequence

from agents.kinds.llm.transcript import Json, ModelMessage, Text

CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def cache_points(messages: Sequence[ModelMessage]) -> set[tuple[int, int]]:
    """Return the message and the part of each place to mark. The system prompt takes the fourth mark.

    They are the end, for the next step; the user's message, for the next turn; and the user's message before it, since
    the provider looks only 20 blocks back from a mark for what it has.
    """
    from_user = [index for index, message in enumerate(messages) if message.role == "user"]
    points = set()
    for index in {*from_user[-2:], len(messages) - 1}:
        parts = messages[index].parts
        lasting = [at for at, part in enumerate(parts) if not (isinstance(part, Text) and part.passing)]
        if lasting:
            points.add((index, lasting[-1]))
    return points


def marked(block: Json, mark: Json | None) -> Json:
    return block | {"cache_control": mark} if mark else block
