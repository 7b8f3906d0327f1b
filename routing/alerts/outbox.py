"""Alerts wait here, as rows, until a worker has delivered them. Each step is a compare-and-set."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from routing.models import Alert, Delivery, Webhook
from routing.models.alerts import AlertType
from routing.models.locks import lock_until_commit

# Between tries. The last is repeated.
RETRY_SECONDS = (2, 5, 10, 15, 25, 60, 120, 300, 900)
GIVE_UP_AFTER = timedelta(days=3)
SEND_SECONDS = 10
LEASE = timedelta(seconds=2 * SEND_SECONDS)
# Longer than a month, within which a budget's alert must not be repeated.
KEPT = timedelta(days=35)

WAITING = Delivery.Status.WAITING
GONE = "It answered 410, so it gets no alerts until it takes a test or its URL changes."


def add(alert: Alert) -> None:
    """Queue the alert for each webhook that takes it. Call this in the transaction of what it reports."""
    webhooks = [webhook for webhook in Webhook.objects.all() if webhook.takes(AlertType(alert.type))]
    if not webhooks:
        return
    with transaction.atomic(savepoint=False):
        if alert.once:
            lock_until_commit(f"alert {alert.once}")
            if Alert.objects.filter(once=alert.once).exists():
                return
        alert.save()
        Delivery.objects.bulk_create([Delivery(alert=alert, webhook=webhook) for webhook in webhooks])
        for webhook in webhooks:
            if webhook.is_gone:
                _give_up_on(webhook)


def add_test(webhook: Webhook, by: str, path: str) -> Delivery:
    """Add a test alert and return its delivery, already claimed, so that the caller can send it at once."""
    with transaction.atomic():
        data = {"webhook": webhook.name, "by": by}
        alert = Alert.objects.create(type=AlertType.TEST, subject="test", data=data, path=path)
        return Delivery.objects.create(alert=alert, webhook=webhook, tries=1, next_try=timezone.now() + LEASE)


def webhooks_with_work() -> set[int]:
    return set(_due().order_by().values_list("webhook", flat=True).distinct())


def claim(webhook: int) -> Delivery | None:
    """The delivery that has been due the longest. No other worker tries it until its lease has lapsed."""
    for delivery in _due().filter(webhook=webhook).select_related("alert", "webhook").order_by("next_try")[:5]:
        unclaimed = Delivery.objects.filter(pk=delivery.pk, status=WAITING, tries=delivery.tries)
        delivery.tries += 1
        if unclaimed.update(tries=delivery.tries, next_try=timezone.now() + LEASE):
            return delivery
    return None


def mark_delivered(delivery: Delivery, result: str) -> None:
    now = timezone.now()
    row = Delivery.objects.filter(pk=delivery.pk)
    row.update(status=Delivery.Status.DELIVERED, last_try=now, result=result, next_try=None)
    if delivery.webhook.is_gone:
        Webhook.objects.filter(pk=delivery.webhook.pk).update(gone_url="")
    if delivery.tries > 1:  # the receiver is back, so the others need not sit out their longer waits
        resting = Delivery.objects.filter(webhook=delivery.webhook, status=WAITING, next_try__gt=now + LEASE)
        resting.update(next_try=now)


def mark_failed(delivery: Delivery, result: str, retry_after: float = 0) -> None:
    now = timezone.now()
    row = Delivery.objects.filter(pk=delivery.pk, status=WAITING, tries=delivery.tries)
    if delivery.alert.type == AlertType.TEST or now - delivery.alert.created > GIVE_UP_AFTER:
        row.update(status=Delivery.Status.FAILED, last_try=now, result=result, next_try=None)
        return
    back_off = RETRY_SECONDS[min(delivery.tries, len(RETRY_SECONDS)) - 1]
    seconds = max(back_off, min(retry_after, RETRY_SECONDS[-1]))
    row.update(last_try=now, result=result, next_try=now + timedelta(seconds=seconds))


@transaction.atomic
def mark_gone(delivery: Delivery) -> None:
    """Stop sending to a receiver that has said it is gone for good."""
    webhook = delivery.webhook
    Delivery.objects.filter(pk=delivery.pk).update(last_try=timezone.now())
    if Webhook.objects.filter(pk=webhook.pk, url=webhook.url).update(gone_url=webhook.url):
        _give_up_on(webhook)


def settled_before(moment: datetime) -> QuerySet[Alert]:
    return Alert.objects.filter(created__lt=moment).exclude(deliveries__status=WAITING)


def remove_old() -> None:
    old = settled_before(timezone.now() - KEPT)
    if old.exists():
        old.delete()


def _give_up_on(webhook: Webhook) -> None:
    webhook.deliveries.filter(status=WAITING).update(status=Delivery.Status.FAILED, result=GONE, next_try=None)


def _due() -> QuerySet[Delivery]:
    earlier = Delivery.objects.filter(
        status=WAITING,
        webhook=OuterRef("webhook"),
        alert__subject=OuterRef("alert__subject"),
        alert__lt=OuterRef("alert"),
    )
    return Delivery.objects.filter(~Exists(earlier), status=WAITING, next_try__lte=timezone.now())
