"""Delivers what is in the outbox. Each webhook has a task of its own, so one that hangs holds up no other."""

import asyncio
import json
import logging
from http import HTTPStatus

from django.conf import settings
from django.utils import timezone
from standardwebhooks import webhooks

from agents.errors import AgentError, Fault
from agents.net import outbound
from agents.net.addresses import check_url
from agents.support import database, secrets
from routing.alerts import outbox, slack
from routing.models import Delivery
from routing.support.tasks import BackgroundTasks

logger = logging.getLogger(__name__)


class _Gone(Exception):
    """The receiver answered 410."""


class Sender:
    def __init__(self) -> None:
        self._background = BackgroundTasks()
        self._draining: dict[int, asyncio.Task[None]] = {}

    async def start_due(self) -> None:
        for webhook in await database.run(outbox.webhooks_with_work):
            if webhook not in self._draining or self._draining[webhook].done():
                self._draining[webhook] = self._background.start(_drain(webhook))

    def cancel(self) -> None:
        """A try that is cut off is made again once its lease has lapsed."""
        self._background.cancel()


async def _drain(webhook: int) -> None:
    """It stops at a failure, so a receiver that is down is not sent the whole backlog at once."""
    while True:
        delivery = await database.run(outbox.claim, webhook)
        if not delivery or not await deliver(delivery):
            return


async def deliver(delivery: Delivery) -> bool:
    """Try a claimed delivery once, and record how that went."""
    try:
        result = await _post(delivery)
    except _Gone:
        logger.warning("The webhook %s has stopped. %s", delivery.webhook, outbox.GONE)
        await database.run(outbox.mark_gone, delivery)
        return False
    except AgentError as error:
        cause = secrets.loggable(str(error))
        if delivery.tries == 1:
            logger.warning("The webhook %s did not take %s: %s", delivery.webhook, delivery.alert, cause)
        await database.run(outbox.mark_failed, delivery, cause, error.retry_after)
        return False
    await database.run(outbox.mark_delivered, delivery, result)
    return True


async def _post(delivery: Delivery) -> str:
    body = _body(delivery)
    url = _address(delivery.webhook.url)
    try:
        async with asyncio.timeout(outbox.SEND_SECONDS):
            async with outbound.request("POST", url, _headers(delivery, body), body) as response:
                if response.status == HTTPStatus.GONE:
                    raise _Gone
                if secrets.is_reference(delivery.webhook.url) and not 200 <= response.status < 300:
                    # An error page often quotes the path, which is the secret.
                    refusal = f"HTTP {response.status} {response.reason}"
                    raise AgentError(Fault.UPSTREAM, refusal, retry_after=outbound.retry_after(response))
                await outbound.require_ok(response)
                return f"HTTP {response.status}"
    except TimeoutError:
        raise AgentError(Fault.TIMEOUT, f"no answer in {outbox.SEND_SECONDS} s") from None


def _address(configured: str) -> str:
    try:
        return check_url(secrets.reveal(configured))
    except ValueError as error:
        raise AgentError(Fault.UNCONFIGURED, f"the value of {configured} {error}") from None


def _body(delivery: Delivery) -> bytes:
    alert = delivery.alert
    url = settings.HUB_SERVED_URL + alert.path
    if delivery.webhook.format == "slack":
        return json.dumps({"text": slack.text(alert, url)}).encode()
    event = {"type": alert.type, "timestamp": alert.created.isoformat(), "data": alert.data | {"url": url}}
    return json.dumps(event, sort_keys=True).encode()


def _headers(delivery: Delivery, body: bytes) -> dict[str, str]:
    now = timezone.now()
    message_id = f"msg_{delivery.pk.hex}"
    headers = {"Content-Type": "application/json", "webhook-id": message_id}
    headers["webhook-timestamp"] = str(int(now.timestamp()))
    reference = delivery.webhook.secret
    if reference:
        try:
            signer = webhooks.Webhook(secrets.reveal(reference))
        except (ValueError, webhooks.EmptyWebhookSecretError):
            problem = f"the value of {reference} must be whsec_ and then base64, as from `openssl rand -base64 32`"
            raise AgentError(Fault.UNCONFIGURED, problem) from None
        headers["webhook-signature"] = signer.sign(message_id, now, body)
    return headers
