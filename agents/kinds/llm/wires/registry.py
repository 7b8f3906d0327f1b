"""These are the wires, by the name that a provider's `api` gives them."""

from agents.config.apis import Api
from agents.kinds.llm.wires.base import Wire
from agents.kinds.llm.wires.chat.request import ChatWire
from agents.kinds.llm.wires.messages.request import MessagesWire
from agents.kinds.llm.wires.responses.request import ResponsesWire

WIRES: dict[Api, Wire] = {"chat": ChatWire(), "responses": ResponsesWire(), "messages": MessagesWire()}
