"""The models that were seen to cost an unknown amount. A budget would not count them, so its holder is refused them."""

from agents.support import database
from agents.usage import Usage
from routing.models import UnpricedModel


class UnpricedAgents:
    """Each method takes the digest of the agent's model, which is None unless it is an `llm` agent with no price."""

    def __init__(self) -> None:
        # By agent: the model that reported no cost. The second holds what has yet to be stored, and "" for a cost.
        self._stored: dict[str, str] = {}
        self._unsaved: dict[str, str] = {}

    def includes(self, agent: str, model: str | None) -> bool:
        return self._known(agent) == model

    def note(self, agent: str, model: str | None, usage: Usage) -> None:
        """Only a call that ran to its end shows whether its provider reports costs."""
        completed = [call for call in usage.calls() if not call.stopped]
        if not (model and completed):
            return
        unpriced = model if completed[-1].cost is None else ""
        if unpriced != self._known(agent):
            self._unsaved[agent] = unpriced

    async def refresh(self) -> None:
        """Stores what this process has seen, and takes up what others have."""
        saving = dict(self._unsaved)
        self._stored = await database.run(_save_and_load, saving)
        self._unsaved = {agent: model for agent, model in self._unsaved.items() if saving.get(agent) != model}

    async def close(self) -> None:
        if self._unsaved:
            await database.run_with_timeout(_save_and_load, self._unsaved)

    def _known(self, agent: str) -> str:
        return self._unsaved.get(agent, self._stored.get(agent, ""))


def _save_and_load(changes: dict[str, str]) -> dict[str, str]:
    for agent, model in changes.items():
        if model:
            UnpricedModel.objects.update_or_create(agent=agent, defaults={"model": model})
        else:
            UnpricedModel.objects.filter(agent=agent).delete()
    return dict(UnpricedModel.objects.values_list("agent", "model"))
