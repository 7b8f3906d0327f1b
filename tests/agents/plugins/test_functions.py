import os
import subprocess
import sys

import pytest

from agents import Turn, agent
from agents.plugins.functions import as_agent_class


def plain(text):
    return text.upper()


def with_turn(text, turn):
    return f"{text} {turn.conversation}"


def with_option(text, times=2):
    return text * times


async def coroutine(text):
    return text.upper()


def generator(text):
    yield from text


async def async_generator(text, turn=None):
    yield text
    yield turn.conversation


@pytest.mark.parametrize(
    ("function", "pieces"),
    [
        (plain, ["HI"]),
        (with_turn, ["hi c1"]),
        (with_option, ["hihi"]),
        (coroutine, ["HI"]),
        (generator, ["h", "i"]),
        (async_generator, ["hi", "c1"]),
        (lambda text: coroutine(text), ["HI"]),
    ],
)
async def test_any_sort_of_function_is_an_agent(function, pieces):
    instance = as_agent_class(function)("id")
    assert [piece async for piece in instance.reply(Turn("hi", conversation="c1"))] == pieces


async def test_a_function_that_raises_stop_iteration_fails_instead_of_hanging():
    with pytest.raises(RuntimeError, match="StopIteration"):
        await anext(as_agent_class(lambda text: next(iter([])))("id").reply(Turn("hi")))


def test_a_wrong_signature_is_refused_at_registration():
    with pytest.raises(TypeError, match=r"takes \(text\) or \(text, turn\)"):
        agent("wrong")(lambda: "no text")


def test_the_decorator_without_a_name_says_so():
    with pytest.raises(TypeError, match="needs a name"):
        agent(plain)


def test_the_public_names_import_without_django():
    code = "import sys; from agents import *; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], env={"PATH": os.environ["PATH"]}).returncode == 0
