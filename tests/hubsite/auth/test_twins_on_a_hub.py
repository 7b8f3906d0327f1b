import json

import pytest
import requests

from tests.support.hubs import python
from tests.support.oidc import CALLBACK, query_of

CONFIG = {
    "agents": [python("caller", tools=["pay"]), python("recall")],
    "groups": [{"name": "finance", "oidc_group": "F", "agents": ["caller", "recall"]}],
    "policies": [{"name": "paying", "tool": "pay", "effect": "approve", "approvers": ["finance"]}],
}
ENTRA = {"oid": "object-1", "tid": "tenant-1"}


def sign_in(hub, issuer, sub, **claims):
    session = requests.Session()
    sent = query_of(session.get(f"{hub.url}/login/oidc/", allow_redirects=False).headers["Location"])
    id_token = issuer.token(sub, aud="hub", nonce=sent["nonce"], groups=["F"], **claims)
    issuer.token_reply = (200, {"access_token": "opaque", "token_type": "Bearer", "id_token": id_token})
    session.get(hub.url + CALLBACK, params={"code": "c", "state": sent["state"]}).raise_for_status()
    return session


def approve(hub, session, approval):
    form = {"verdict": "approve", "csrfmiddlewaretoken": session.cookies["hub_csrf"]}
    session.post(f"{hub.url}/approvals/{approval}/", form)
    return hub.query("select status from routing_approval")[0][0]


@pytest.mark.parametrize(
    ("in_id_token", "in_access_token"),
    [({}, {"uid": "00u1", "cid": "0oa1", "ver": 1}), (ENTRA, ENTRA)],
    ids=["Okta", "Entra"],
)
def test_a_twin_goes_on_with_its_conversation_and_the_other_cannot_approve_its_call(
    fresh, token_issuer, in_id_token, in_access_token
):
    fresh.env |= token_issuer.env
    fresh.keys = {}
    fresh.start("--init", fresh.write(CONFIG))
    sign_in(fresh, token_issuer, "00u1", name="Tove Berg")
    unlinked = token_issuer.token("tove@corp.test", groups=["F"])
    fresh.chat("Remember the zebra", unlinked, agent="recall", conversation="kept")
    (approval,) = fresh.chat(json.dumps(["pay", {"amount": 5}]), unlinked, agent="caller")["approvals"]

    token = token_issuer.token("tove@corp.test", **in_access_token)
    assert "zebra" in fresh.chat("And?", token, agent="recall", conversation="kept")["response"]
    assert approve(fresh, sign_in(fresh, token_issuer, "00u1", **in_id_token), approval) == "pending"
    assert approve(fresh, sign_in(fresh, token_issuer, "00u2", name="Ada"), approval) != "pending"
