"""Takes drafted labels and edits of examples live, and takes them back. Only `ConfigService` calls this."""

from collections.abc import Sequence

from agents.models import AgentConfig
from routing.models import ExampleEdit, Label, Lesson


def teach(labels: Sequence[Label], edits: Sequence[ExampleEdit], author: str) -> Lesson:
    lesson = Lesson.objects.create(author=author)
    Label.objects.filter(pk__in=[label.pk for label in labels], lesson=None).update(lesson=lesson)
    for edit in edits:
        edit.lesson = lesson
        _rewrite_examples(edit, undo=False)
    return lesson


def undo(lesson: Lesson) -> None:
    """Its labels and edits become drafts again, so nothing is lost."""
    for edit in ExampleEdit.objects.filter(lesson=lesson).reverse():
        _rewrite_examples(edit, undo=True)
    lesson.delete()


def _rewrite_examples(edit: ExampleEdit, *, undo: bool) -> None:
    agent = AgentConfig.objects.filter(name=edit.agent).first()
    if agent:
        if not undo:  # keep only what this edit really does, so that undoing it does no more
            present = set(agent.examples)
            edit.added = [text for text in edit.added if text not in present]
            edit.removed = [text for text in edit.removed if text in present]
        agent.examples = edit.applied_to(agent.examples, undo=undo)
        agent.save(update_fields=["examples"])
    edit.save()
