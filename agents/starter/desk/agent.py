import ast
import re
import textwrap
from collections.abc import AsyncIterator

from agents import Agent, Refusal, ToolError, Turn, agent
from agents.errors import AgentError, Fault
from agents.starter.desk import arithmetic, relevance
from agents.support.quoting import own_words
from agents.tool_errors import Declined, Denied

_MAX_QUESTION_CHARS = 300
_SHORT_QUOTE = re.compile(r"[\"`\u201c]([^\"`\u201c\u201d\n]{1,40})[\"`\u201d]")
_DOCS = r"(?:the |your |our )?(?:docs|documents|documentation|manual)"
_SEARCH = re.compile(
    rf"\b(?:search(?: {_DOCS})? for|search {_DOCS}|what do(?:es)? {_DOCS} say|(?:in|according to) {_DOCS})\b"
)
_OTHER_WORK = re.compile(r"\W*(?:please )?(?:write|draft|compose|translate|summari[sz]e|compare|analy[sz]e|forecast)\b")
_OFFER = (
    'I do arithmetic, such as "What is 17 times 23?", and quote the documents where they cover a question. '
    "I have no model, so I can't answer that one."
)


@agent("desk")
class Desk(Agent):
    """Answers what `calc` and `search` can, and declines the rest so that the hub can say what is missing."""

    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        if turn.approval:
            yield turn.text
        elif answer := await _answer(turn):
            yield answer
        elif turn.intent in ("", self.id):
            yield _OFFER
        else:
            raise AgentError(Fault.DECLINED, "it is not arithmetic, and the documents do not cover it")


async def _answer(turn: Turn) -> str:
    words = own_words(_SHORT_QUOTE.sub(r"\1", turn.text)).lower().replace("\u2019", "'")
    try:
        if expression := arithmetic.read(words):
            return await _calculate(turn, expression)
        return await _look_up(turn, words)
    except Denied as error:
        raise Refusal(f"I'm not allowed to do that: {error}") from error
    except Declined as error:
        return str(error)
    except ToolError as error:
        raise AgentError(Fault.DECLINED, str(error)) from error


async def _calculate(turn: Turn, expression: ast.expr) -> str:
    result = await arithmetic.evaluate(expression, turn)
    return f"{arithmetic.written(expression)} = {result if isinstance(result, int) else format(result, '.15g')}"


async def _look_up(turn: Turn, words: str) -> str:
    question = _SEARCH.sub(" ", words).strip()
    if not 0 < len(question) <= _MAX_QUESTION_CHARS or _OTHER_WORK.match(words):
        return ""
    hits = await turn.call_tool("search", {"query": question})
    if not (found := relevance.best(question, hits, lenient=bool(_SEARCH.search(words)))):
        return ""
    hit, paragraph = found
    return f"{textwrap.indent(paragraph, '> ', lambda _: True)}\n\nSource: `{hit['source']}`, {hit['heading']}"
