import pytest

from agents.support.usage_reports import take_report
from agents.usage import CallUsage

CHAT = {"prompt_tokens": 100, "completion_tokens": 50}
PLAIN = {"input_tokens": 100, "output_tokens": 50}
GOOGLE = {"promptTokenCount": 100, "candidatesTokenCount": 50}
ANTHROPIC = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}
DETAILS = {"cached_tokens": 60, "cache_write_tokens": 30}


def read(*reports):
    usage = CallUsage()
    for report in reports:
        take_report(usage, report)
    return usage


def tokens(*reports):
    usage = read(*reports)
    return usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens, usage.output_tokens


CACHED = {
    "OpenRouter": CHAT | {"total_tokens": 150, "prompt_tokens_details": DETAILS},
    "Responses": PLAIN | {"total_tokens": 150, "input_tokens_details": DETAILS},
    "Messages": ANTHROPIC | {"output_tokens": 50},
    "Messages with a total": ANTHROPIC | {"output_tokens": 50, "total_tokens": 150},
    "Messages with a total that lacks the cache": ANTHROPIC | {"output_tokens": 50, "total_tokens": 60},
    "LiteLLM": CHAT | {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30},
    "a prompt that lacks the cache": CHAT
    | {"prompt_tokens": 10, "total_tokens": 150, "prompt_tokens_details": DETAILS},
    "LangChain": PLAIN | {"input_token_details": {"cache_read": 60, "cache_creation": 30}},
    "Pydantic AI": PLAIN | {"cache_read_tokens": 60, "cache_write_tokens": 30},
    "Bedrock": {
        "inputTokens": 10,
        "outputTokens": 50,
        "totalTokens": 150,
        "cacheReadInputTokens": 60,
        "cacheWriteInputTokens": 30,
    },
}


@pytest.mark.parametrize("report", CACHED.values(), ids=CACHED)
def test_what_the_cache_read_and_wrote_is_part_of_the_input(report):
    assert tokens(report) == tokens(report, report) == (100, 60, 30, 50)


@pytest.mark.parametrize(
    "report",
    [
        CHAT | {"prompt_cache_hit_tokens": 60, "prompt_cache_miss_tokens": 40},
        CHAT | {"prompt_cache_hit_tokens": 60, "prompt_tokens_details": {"cached_tokens": 60}},
        CHAT | {"cached_tokens": 60, "prompt_tokens_details": None},
        GOOGLE | {"cachedContentTokenCount": 60},
    ],
)
def test_a_cache_that_only_reads_is_counted(report):
    assert tokens(report) == (100, 60, 0, 50)


@pytest.mark.parametrize(
    "later",
    [
        {},
        {"input_tokens": 10},
        {"input_tokens": None, "cache_read_input_tokens": None},
        {"input_tokens": 0, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0},
        {"cache_read_input_tokens": 60},
        ANTHROPIC,
    ],
)
def test_a_later_report_keeps_what_it_leaves_out(later):
    assert tokens(ANTHROPIC, later | {"output_tokens": 50}) == (100, 60, 30, 50)


def test_a_prompt_that_turns_out_to_be_all_cached_counts_once():
    last = {"input_tokens": 0, "cache_read_input_tokens": 100, "output_tokens": 50}
    assert tokens({"input_tokens": 100}, last) == (100, 100, 0, 50)


@pytest.mark.parametrize(
    "report",
    [
        CHAT | {"total_tokens": 1100},
        CHAT | {"total_tokens": 1100, "completion_tokens_details": {"reasoning_tokens": 950}},
        CHAT | {"completion_tokens_details": {"reasoning_tokens": 950}},
        CHAT | {"completion_tokens": 1000, "completion_tokens_details": {"reasoning_tokens": 950}},
        CHAT | {"completion_tokens": 1000, "total_tokens": 1100, "reasoning_tokens": 1020},
        PLAIN | {"output_tokens": 1000, "total_tokens": 1100, "output_tokens_details": {"reasoning_tokens": 950}},
        GOOGLE | {"thoughtsTokenCount": 950},
        GOOGLE | {"thoughtsTokenCount": 950, "totalTokenCount": 1100},
        GOOGLE | {"promptTokenCount": 70, "toolUsePromptTokenCount": 30, "totalTokenCount": 1100},
        {"completion_tokens": 1000, "total_tokens": 1100},
    ],
)
def test_reasoning_is_output_and_counts_once(report):
    assert tokens(report) == tokens(report, report) == tokens(report, {"cost": 1}) == (100, 0, 0, 1000)


def test_reasoning_as_long_as_the_cached_input_is_still_output():
    report = CHAT | {"total_tokens": 210, "cached_tokens": 60, "reasoning_tokens": 60}
    assert tokens(report) == (100, 60, 0, 110)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (CHAT | {"total_tokens": 7}, (100, 0, 0, 50)),
        (CHAT | {"total_tokens": 10**400, "prompt_tokens_details": [60]}, (100, 0, 0, 50)),
        (CHAT | {"prompt_tokens_details": {"cached_tokens": 500, "cache_write_tokens": 500}}, (100, 100, 0, 50)),
        (CHAT | {"prompt_tokens_details": {"cached_tokens": -1, "cache_write_tokens": True}}, (100, 0, 0, 50)),
        ({"total_tokens": 150}, (0, 0, 0, 0)),
    ],
)
def test_counts_that_cannot_be_true_are_not_believed(report, expected):
    assert tokens(report) == expected


@pytest.mark.parametrize(("ticks", "cost"), [(101_000_000, 0.0101), (10**400, None), ("many", None)])
def test_a_cost_in_ticks_is_read_as_dollars(ticks, cost):
    assert read(CHAT | {"cost_in_usd_ticks": ticks}).cost == cost
