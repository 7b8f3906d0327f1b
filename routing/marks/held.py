"""Nobody is connected when an approved call returns or its agent replies, and the rows have only placeholders.

So an answer with a secret in it is held for its caller for an hour, encrypted, in memory or in Redis.
"""

import uuid
from typing import Any

from routing.marks.sealing import decrypt, encrypt
from routing.models import Approval, Erasure
from routing.support.cluster import Cluster
from routing.support.short_lived import ShortLived

MAX_HELD = 1000
MAX_HELD_BYTES = 8 * 2**20


class HeldAnswers:
    def __init__(self, cluster: Cluster) -> None:
        self.kept = ShortLived(cluster, "held", MAX_HELD_BYTES)

    async def hold(self, pk: uuid.UUID, answer: Any, owner: str) -> None:
        """Hold a call's result or a decision's reply, by that one's id."""
        await self.kept.put(str(pk), encrypt(answer).encode(), [Erasure.digest_of(owner)])

    async def find(self, pk: uuid.UUID | None, masked: Any) -> Any:
        """Return the answer as it was given, or else the masked one."""
        (held,) = await self.kept.get([str(pk)]) if pk and masked else [None]
        return (held and decrypt(held.decode())) or masked

    async def result_and_reply(self, approval: Approval) -> dict[str, Any]:
        return {
            "result": await self.find(approval.pk, approval.call.result),
            "reply": await self.find(approval.follow_on, approval.reply),
        }
