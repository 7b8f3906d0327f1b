"""Whether a passage answers a question. A search finds something for almost any words, so its rank cannot say."""

import re
from collections.abc import Mapping, Sequence

from agents.starter.desk.terms import stems

# A document that gives a question as an example does not answer it.
_EXAMPLE = re.compile(r'```.*?```|"[^"]{1,200}"', re.DOTALL)
_PARAGRAPH = re.compile(r"```.*?```|\S.*?(?=\n\s*\n|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n(?=[|*-])")
_DEFINES = re.compile(r"\b(?:is|are|means)\b")

Hit = Mapping[str, str]


def best(question: str, hits: Sequence[Hit], *, lenient: bool = False) -> tuple[Hit, str] | None:
    """The hit that covers the question, and the paragraph of it to quote.

    With `lenient`, for a user who asked for a search, it need only have every word.
    """
    asked = stems(question)
    # A section that is named for the subject beats one that mentions it.
    for hit in sorted(hits, key=lambda hit: set(stems(hit["heading"])) != set(asked)):
        wanted = set(asked) - set(stems(hit["heading"]))
        paragraphs = _PARAGRAPH.findall(hit["text"]) or [""]
        paragraph = max(paragraphs, key=lambda each: len(wanted & set(stems(_EXAMPLE.sub(" ", each)))))
        if asked and (_covers(asked, hit["heading"], paragraph) or (lenient and wanted <= set(stems(hit["text"])))):
            # Every row is about what its document is named for, whether or not it says so.
            return hit, _relevant_rows(paragraph, wanted - set(stems(hit["source"])))
    return None


def _covers(asked: list[str], heading: str, paragraph: str) -> bool:
    prose = _EXAMPLE.sub(" ", paragraph)
    wanted, titled = set(asked), stems(heading)
    missing = wanted - {*titled, *stems(prose)}
    if len(titled) > 1 and set(titled) <= wanted:
        return len(missing) <= len(wanted) // 4
    if missing:
        return False
    if titled and titled[-1] in wanted and (len(wanted) > 1 or len(titled) == 1):
        return True
    return any(_states(asked, sentence, titled) for sentence in _SENTENCE_END.split(prose))


def _states(asked: list[str], sentence: str, titled: list[str]) -> bool:
    """The fewer the words, the likelier that they meet by chance, and so the more is asked of them."""
    said = stems(sentence)
    if len(asked) == 1:
        subject, *definition = _DEFINES.split(sentence, maxsplit=1)
        return bool(definition) and (stems(subject) == asked or (stems(subject) == titled and titled[-1:] == asked))
    if len(asked) == 2:
        return f" {' '.join(asked)} " in f" {' '.join(said)} "
    return set(asked) <= {*said, *titled}


def _relevant_rows(paragraph: str, wanted: set[str]) -> str:
    """Cut a table down to its head and the rows that have most of the words. Leave any other paragraph whole."""
    lines = paragraph.splitlines()
    if len(lines) < 3 or not all(line.startswith("|") for line in lines):
        return paragraph
    scores = {row: len(wanted & set(stems(row))) for row in lines[2:]}
    return "\n".join([*lines[:2], *(row for row, score in scores.items() if score == max(scores.values()))])
