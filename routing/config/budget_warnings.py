"""Where a budget cannot count, because something that its holder may use has no price."""

from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from agents.base import TASK
from agents.config.spec import OPENROUTER
from agents.kinds.llm.provider import has_default_model
from agents.kinds.registry import KINDS
from routing.classify import router_model
from routing.classify.router_model import ROUTER
from routing.config.prices import prices_of
from routing.config.schema import Config
from routing.config.store import load_config
from routing.models import Allowance, Charge, Key
from routing.models.access import AccessLimits

EVIDENCE = timedelta(days=7)


def latest_was_priced() -> dict[str, bool]:
    """Return, for each agent that was used lately, whether its latest request had a cost."""
    recent = Charge.objects.filter(created__gte=timezone.now() - EVIDENCE)
    latest = Charge.objects.filter(pk__in=recent.values("agent").annotate(last=Max("pk")).values("last"))
    return {agent: not unpriced for agent, unpriced in latest.values_list("agent", "unpriced_requests")}


def unpriced_agents(config: Config, was_priced: dict[str, bool]) -> list[str]:
    """Return the agents with no price that reported no cost or, if not used lately, are unlikely to report one."""
    urls = {provider.name: provider.base_url for provider in config.providers} | {"": settings.HUB_LLM_BASE_URL}
    expected = {}
    for agent in config.agents:
        kind = KINDS[agent.kind]
        if agent.enabled and kind.calls_model:
            expected[agent.name] = _is_openrouter(urls.get(agent.provider, ""))
        elif agent.enabled:
            expected[agent.name] = not kind.remote  # most plug-ins call no model
    if router_model.is_on():
        expected[ROUTER] = _is_openrouter(urls[""])
    if has_default_model():
        expected[TASK] = True  # few hubs use it, so it is named only once it has been used
    priced = prices_of(config.agents)
    return [name for name in expected if name not in priced and not was_priced.get(name, expected[name])]


def warning_for(limits: AccessLimits) -> str:
    """Return a warning if the key or allowance has a budget that misses some of its spending, or else nothing."""
    if not limits.has_budget:
        return ""
    return _warning(limits, unpriced_agents(load_config(), latest_was_priced()))


def budget_warnings() -> dict[str, str]:
    """Return the warning for each key and group that needs one, by its holder."""
    keys = [key for key in Key.objects.all() if key.state == "active"]
    holders = [limits for limits in (*keys, *Allowance.objects.select_related("group")) if limits.has_budget]
    if not holders:
        return {}
    unpriced = unpriced_agents(load_config(), latest_was_priced())
    warnings = {_holder(limits): _warning(limits, unpriced) for limits in holders}
    return {holder: warning for holder, warning in warnings.items() if warning}


def _warning(limits: AccessLimits, unpriced: list[str]) -> str:
    reach = limits.reach
    names = [name for name in unpriced if name != ROUTER and (reach is None or name in reach)]
    fixes = ["give each agent a price, which may be 0"] if names else []
    if ROUTER in unpriced:
        names.append("the router model")
        fixes.append("set HUB_ROUTER_PRICE")
    if not names:
        return ""
    problem = f"The budget of {_holder(limits)} cannot count what is unpriced: {', '.join(names)}."
    refusal = "An llm agent that is seen to report no cost is refused to its holder."
    return f"{problem} {refusal} To mend that, {', and '.join(fixes)}."


def _holder(limits: AccessLimits) -> str:
    return f"the key {limits}" if isinstance(limits, Key) else f"the group {limits}"


def _is_openrouter(url: str) -> bool:
    return urlsplit(url).hostname == urlsplit(OPENROUTER).hostname
