"""What one person changed in a list of examples, so that saving it keeps what others changed meanwhile."""

from collections.abc import Collection, Sequence

from routing.models import ExampleEdit


def between(shown: Sequence[str], edited: Sequence[str]) -> ExampleEdit:
    return ExampleEdit(added=_without(edited, shown), removed=_without(shown, edited))


def merged(shown: Sequence[str], edited: Sequence[str], current: list[str]) -> list[str]:
    """The editor's own order holds unless the list has changed since it was shown."""
    if current == list(shown):
        return list(edited)
    return between(shown, edited).applied_to(current)


def combined(first: ExampleEdit, second: ExampleEdit, before: Collection[str]) -> ExampleEdit:
    """One edit that does to `before` what the two do in turn. A change that is taken back is left out."""
    present = set(before)
    restored = [text for text in first.removed if text in present]
    withdrawn = [text for text in first.added if text not in present]
    added = _without(first.added, second.removed) + _without(second.added, restored)
    removed = _without(first.removed, second.added) + _without(second.removed, withdrawn)
    return ExampleEdit(added=list(dict.fromkeys(added)), removed=list(dict.fromkeys(removed)))


def _without(texts: Sequence[str], unwanted: Collection[str]) -> list[str]:
    excluded = set(unwanted)
    return [text for text in texts if text not in excluded]
