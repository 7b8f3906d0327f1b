from typing import Literal

import pytest

from agents.tools.registry import ToolRegistry
from routing.config.policy_findings import review_policies
from routing.config.schema import Config
from routing.policies.spec import PolicySpec
from tests.support.hubs import python


def refund(
    order_id: str, amount: float, a: int = 1, note: str | None = None, how: Literal["card", "cash"] = "card"
): ...


TOOLS = ToolRegistry()
TOOLS.register("refund", refund)
TOOLS.register("loose", print, {"x"})
TOOLS.register(
    "ship",
    print,
    {
        "properties": {
            "to": {"$ref": "#/$defs/address"},
            "items": {
                "type": "array",
                "items": {
                    "properties": {"sku": {"type": "string"}, "count": {"type": "integer", "minimum": 1}},
                    "required": ["sku"],
                },
            },
            "tags": {"type": "array", "items": {"enum": ["gift", "rush"]}},
            "extra": {"type": "object"},
        },
        "required": ["items", "tags"],
        "$defs": {
            "address": {
                "properties": {
                    "country": {"type": "string", "pattern": "^[A-Z]{2}$"},
                    "via": {"$ref": "#/$defs/address"},
                },
                "required": ["country"],
            }
        },
    },
)
CONFIG = Config.parse(
    {"agents": [python("orders", "echo", tools=["refund"]), python("workers", "echo", pattern="worker-[0-9]+")]}
)


def review(tool, when):
    policy = PolicySpec(name="rule", tool=tool, when=when, effect="deny")
    return [finding for _, finding in review_policies([policy], CONFIG, TOOLS, has_database=False)]


@pytest.mark.parametrize(
    ("tool", "when"),
    [
        ("refund", 'args.amount > 100 && agent == "orders"'),
        ("refund", "type(args.a) == int"),
        ("refund", "type(args.amount) == int || type(args.note) == null_type"),
        ("refund", "args.amount == 100 || args.amount * 2.0 >= -1e3 || args.a % 2 == 0"),
        ("refund", "args.amount > 0.1 && args.amount < 0.2"),
        ("refund", "args.a > 5 && args.a < 7"),
        ("refund", "100 / args.a > 3"),
        ("refund", 'args.order_id.startsWith("B") // the new shop'),
        ("refund", r'args["order_id"].matches(r"^A\d+$") && size(args.order_id) > 2'),
        ("refund", 'args.order_id > "B" && args.order_id < "C"'),
        ("refund", "int(args.order_id) > 5 || double(args.a) > args.amount"),
        ("refund", 'timestamp(args.order_id) > timestamp("2020-01-01T00:00:00Z") + duration("1h")'),
        ("refund", 'args.note != null && args.note.contains("x")'),
        ("refund", 'args.note == null || args.note == "x"'),
        ("refund", 'args.how in ["cash"] ? args.amount > 5 : false'),
        ("refund", 'agent in ["", "workers", "fallback"] || agent.startsWith("ord")'),
        ("refund", '!("operators" in caller.groups) && caller.kind != "terminal"'),
        ("refund", 'caller.groups.exists(g, g.startsWith("fin")) || size(caller.groups) == 0'),
        ("refund", "caller.groups == []"),
        ("refund", 'caller.user.endsWith("@example.com") || caller.user == args.order_id'),
        ("refund", 'route.stage in ["llm", "direct"] && route.confidence < 0.8 || route.inferred'),
        ("refund", 'args.amount > {"card": 100, "cash": 20}[args.how]'),
        ("refund", 'args.order_id in {"A1": true}'),
        ("refund", "true"),
        ("refund", "(args.a + 1) * -2 < 0 == !route.inferred"),
        ("refund", 'route.inferred ? {"a": true}.a : {args.a > 1 ? "a" : "b": 1}.size() > 0'),
        ("loose", "args.x.class.from.is.None == 1"),
        ("loose", "args.x" + ".y" * 60 + " == 1"),
        ("loose", "args.x[" * 25 + "0" + "]" * 25 + " == 1"),
        ("refund", 'args.order_id != "sample"'),
        ("refund", r'args.order_id.startsWith(r"C:\") && args.order_id != "agent.log"'),
        ("ship", 'has(args.to) && args.to.country != "DE"'),
        ("ship", '"to" in args && has(args.to.via) && args.to.via.country == "FR"'),
        ("ship", "args.items.exists(i, has(i.count) && i.count > 10)"),
        ("ship", 'args.items.map(i, i.sku).filter(s, s != "").size() > 3'),
        ("ship", 'args.items[0].sku == "x" && "gift" in args.tags'),
        ("ship", "has(args.extra) && has(args.extra.weight) && args.extra.weight > 3"),
        ("ship", 'args.exists(name, name == "to")'),
        ("loose", 'args.x > 1 || args.x.y.startsWith("a")'),
        ("*", "route.inferred"),
        ("*", "has(args.amount) && args.amount > 100"),
    ],
)
def test_a_rule_that_works_passes(tool, when):
    assert review(tool, when) == []


@pytest.mark.parametrize(
    ("tool", "when", "reason"),
    [
        ("refund", 'args.amount > 100 && agent == "order"', 'did you mean "orders"'),
        ("refund", '"order" != agent', "no agent named"),
        ("refund", 'agent in ["orders", "nobody"]', "no agent named"),
        ("refund", 'agent == "worker-3"', 'write "workers"'),
        ("refund", 'agent.startsWith("zz")', "true for none"),
        ("refund", 'caller.kind == "user"', "one of key, login"),
        ("refund", 'caller == "toolkey"', "caller.name"),
        ("refund", 'caller.groups == "operators"', "never equal"),
        ("refund", 'caller.groups.contains("operators")', "use `in`"),
        ("refund", 'caller.groups.exists(g, g == "operater")', 'did you mean "operators"'),
        ("refund", 'route.stage == "keywords"', "is never"),
        ("refund", 'route.inferred == "true"', "never equal"),
        ("refund", "route.confidence > 80", "never match"),
        ("refund", 'args.amount == "1"', "never equal"),
        ("refund", 'args.amount in ["1"]', "never equal"),
        ("refund", 'true || args.amount > "50"', "always fails"),
        ("refund", "args.amount * 2 > 1", "2.0"),
        ("refund", 'args.order_id.startswith("B")', 'did you mean "startsWith"'),
        ("refund", 'args.order_id.lowerAscii() == "b"', "no function"),
        ("refund", 'args.order_id.matches("(")', "regex"),
        ("refund", '"B" in args.order_id', "contains"),
        ("refund", "args.order_id.length > 2", "size()"),
        ("refund", "args.amount ? true : route.inferred", "args.amount is a decimal number"),
        ("refund", "args.amount", "not true or false"),
        ("refund", "route.inferred && args.order_id", "not true or false"),
        ("refund", 'type(args.a) == "int"', "never equal"),
        ("refund", 'args.how == "cheque"', "one of card, cash"),
        ("refund", "args.amount > 100 && args.amount < 50", "never match"),
        ("refund", 'args.note.contains("x")', "!= null"),
        ("ship", 'args.to.country == "DE"', "has()"),
        ("ship", 'has(args.to) && args.to.country == "de"', "must match"),
        ("ship", "args.items.exists(i, i.count > 10)", "has()"),
        ("ship", 'args.items.exists(i, i.skew == "x")', 'no field "skew"'),
        ("ship", "args.items.all(i, i.sku)", "not true or false"),
        ("ship", '"fragile" in args.tags', "one of gift, rush"),
        ("*", "args.amount > 100", "has()"),
        ("*", 'agent == "order"', "no agent named"),
    ],
)
def test_a_rule_that_cannot_work_is_broken(tool, when, reason):
    assert any(each.severity == "broken" and reason in each.message for each in review(tool, when)), review(tool, when)


@pytest.mark.parametrize(
    ("when", "severity"),
    [
        ('"finance" in caller.groups', "doubtful"),
        ('caller.name == "termnal"', "doubtful"),
        ('caller.name == "shop"', "note"),
    ],
)
def test_a_name_that_may_yet_come_is_not_refused(when, severity):
    assert [finding.severity for finding in review("refund", when)] == [severity]
