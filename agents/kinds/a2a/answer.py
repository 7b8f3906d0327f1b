"""Turns the artifacts and messages of an A2A task into one stream of text, in which nothing is said twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from agents.kinds.a2a.wire import A2AContent
from agents.kinds.digests import text_digest, without_spaces

MAX_REMEMBERED_ARTIFACTS = 50


@dataclass
class _Artifact:
    pieces: list[str] = field(default_factory=list)
    # Whether it arrived bit by bit.
    streamed: bool = False
    # False while it only repeats other text.
    shown: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def includes(self, text: str) -> bool:
        """Whether `text` is all of it, or its first or last pieces.

        Pydantic AI streams what a model says before it calls a tool, and then replaces the lot with what came after.
        """
        whole = self.text
        if without_spaces(text) == without_spaces(whole):
            return True
        if whole.startswith(text) and len(text) in accumulate(map(len, self.pieces), initial=0):
            return True
        return whole.endswith(text) and len(text) in accumulate(map(len, reversed(self.pieces)))


class A2AAnswer:
    """Each method takes something that the server sent, and returns the text that the caller has not yet seen."""

    def __init__(self, earlier: Mapping[str, str]) -> None:
        """`earlier` is what `digests` gave when the task last stopped to wait for input."""
        self._earlier = earlier
        self._artifacts: dict[str, _Artifact] = {}
        self._said: list[str] = []
        self._last_source: _Artifact | None = None

    @property
    def is_empty(self) -> bool:
        return not any(piece.strip() for piece in self._said)

    def digests(self) -> dict[str, str]:
        """A digest of each artifact's text, by a digest of its id."""
        found = dict(self._earlier)
        for name, artifact in self._artifacts.items():
            found[text_digest(name)] = text_digest(artifact.text)
        return dict(list(found.items())[-MAX_REMEMBERED_ARTIFACTS:])

    def append(self, content: A2AContent) -> str:
        artifact = self._artifacts.setdefault(content.artifact_id, _Artifact())
        artifact.pieces.append(content.shown())
        artifact.streamed = True
        return self._say(content.shown() if artifact.shown else artifact.text, artifact)

    def replace(self, content: A2AContent) -> str:
        streamed = [artifact for artifact in self._artifacts.values() if artifact.streamed]
        return self._replace(content.artifact_id, content, may_repeat=streamed)

    def snapshot(self, contents: Sequence[A2AContent]) -> str:
        """Take all of a task's artifacts, which include those already streamed and those of its earlier turns."""
        named = [(content.artifact_id or f"#{at}", content) for at, content in enumerate(contents)]
        names = {name for name, _ in named}
        renamed = [artifact for name, artifact in self._artifacts.items() if name not in names]
        new = [(name, content) for name, content in named if not self._is_from_earlier_turn(name, content.shown())]
        return "".join(self._replace(name, content, may_repeat=renamed) for name, content in new)

    def message(self, content: A2AContent) -> str:
        """Take the message that ends the turn, which may repeat the artifacts or go on from them."""
        text = content.shown()
        said = "".join(self._said)
        if without_spaces(text) == without_spaces(said):
            return ""
        if any(artifact.includes(text) for artifact in self._artifacts.values()):
            return ""
        rest = text.removeprefix(said)
        if self._last_source and rest != text and rest[:1].isspace():
            return self._say(rest, self._last_source)
        return self._say(text, _Artifact())

    def _is_from_earlier_turn(self, name: str, text: str) -> bool:
        digest = self._earlier.get(text_digest(name))
        if digest is None:
            return False
        if name in self._artifacts:
            text = text.removesuffix(self._artifacts[name].text)
        return digest == text_digest(text)

    def _replace(self, name: str, content: A2AContent, may_repeat: Sequence[_Artifact]) -> str:
        """Text that was shown cannot be taken back, so a replacement that differs follows as a new paragraph."""
        text = content.shown()
        old = self._artifacts.get(name, _Artifact())
        if old.shown and old.includes(text):
            return ""
        if old.shown and text.startswith(old.text):
            rest = text.removeprefix(old.text)
            old.pieces.append(rest)
            return self._say(rest, old)

        new = _Artifact([part.shown() for part in content.parts])
        self._artifacts[name] = new
        others = [without_spaces(artifact.text) for artifact in may_repeat]
        if without_spaces(text) in (*others, "".join(others)):
            return ""
        return self._say(text, new)

    def _say(self, text: str, source: _Artifact) -> str:
        """Pieces of one artifact run on. Anything else is a new paragraph."""
        if not text:
            return ""
        if self._said and source is not self._last_source:
            text = "\n\n" + text
        source.shown = True
        self._last_source = source
        self._said.append(text)
        return text
