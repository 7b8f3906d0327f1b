"""What a call returned is not lost to a database that stalls just then."""

import sqlite3
import time
from contextlib import closing
from functools import partial

import pytest

from routing.gate.run_tool import LEASE_SECONDS
from tests.support import wait_for
from tests.support.ledger import AGENTS, APPROVED, POLICIES, together
from tests.support.process import HubProcess


@pytest.mark.own_database
def test_an_approved_calls_result_outlasts_a_stall_longer_than_its_lease(tmp_path, ledger):
    hub = HubProcess(tmp_path, DATABASE_URL="")
    try:
        hub.start("--init", hub.write({"agents": AGENTS, "policies": POLICIES}))
        hub.populate({"main": {}, "admin": {"admin": True}})
        (pk,) = hub.chat(ledger.message(amount=APPROVED, seconds=1), agent="clerk")["approvals"]

        def stall():
            wait_for(lambda: ledger.booked)
            with closing(sqlite3.connect(hub.data / "hub.sqlite3", timeout=20)) as blocker:
                blocker.execute("begin immediate")
                time.sleep(LEASE_SECONDS + 2)

        together(partial(hub.post, f"/api/approvals/{pk}/approve", {}, "admin"), stall)
        wait_for(lambda: hub.get(f"/api/approvals/{pk}").json().get("reply"))
        approval = hub.get(f"/api/approvals/{pk}").json()
        assert (approval["call_status"], approval["result"], approval["reply"]) == ("succeeded", "booked", "succeeded")
    finally:
        hub.stop()
