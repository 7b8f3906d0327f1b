from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import dateformat
from django.utils.html import format_html

from agents.support import resources
from agents.support.admin import ReadOnlyAdmin
from routing.admin.base import ConfigAdmin, pretty
from routing.admin.forms import NamesField, set_choices, validated
from routing.alerts import outbox, sender
from routing.alerts.spec import EVENTS, WebhookSpec
from routing.models import Delivery, Webhook


class WebhookForm(forms.ModelForm[Webhook]):
    all_events = forms.BooleanField(
        label="Sends",
        required=False,
        widget=forms.RadioSelect(choices=[(True, "All events"), (False, "Only the events ticked below")]),
    )

    class Meta:
        field_classes = {"events": NamesField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        set_choices(self, "events", EVENTS)
        self.initial["all_events"] = self.instance.events is None

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if data.get("all_events"):
            if data.get("events") and self.initial["all_events"]:
                self.add_error("all_events", "Choose all events or tick some, not both.")
            data["events"] = None
        self.instance.events = data.get("events")
        validated(self, WebhookSpec, {name: value for name, value in data.items() if name != "all_events"})


@admin.register(Webhook)
class WebhookAdmin(ConfigAdmin):
    form = WebhookForm
    fields = ["name", "url", "format", "secret", "all_events", "events"]
    list_display = ["name", "url", "format", "sends", "latest_delivery"]
    actions = ["send_test"]

    def sends(self, webhook: Webhook) -> str:
        if webhook.is_gone:
            return f"Nothing. {outbox.GONE}"
        return "all events" if webhook.events is None else ", ".join(webhook.events) or "nothing"

    def latest_delivery(self, webhook: Webhook) -> str:
        latest = webhook.deliveries.first()
        if not latest:
            return "none yet"
        link = reverse("admin:routing_delivery_changelist", query={"webhook__id__exact": webhook.pk})
        return format_html('<a href="{}">{}</a><br>{}', link, latest.get_status_display(), latest.result[:100])

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Its deliveries go with it, though nobody may delete one by itself."""
        return [str(webhook) for webhook in objs], {"webhooks": len(objs)}, set(), []

    def response_change(self, request: HttpRequest, obj: Webhook) -> HttpResponse:
        return self._test_if_asked(request, obj) or super().response_change(request, obj)

    def response_add(self, request: HttpRequest, obj: Webhook, post_url_continue: str | None = None) -> HttpResponse:
        return self._test_if_asked(request, obj) or super().response_add(request, obj, post_url_continue)

    @admin.action(description="Send a test", permissions=["change"])
    def send_test(self, request: HttpRequest, selected: QuerySet[Webhook]) -> None:
        for webhook in selected:
            delivery = outbox.add_test(
                webhook, request.user.get_username(), reverse("admin:routing_delivery_changelist")
            )
            if resources.run(sender.deliver(delivery)):
                self.message_user(request, f"The webhook {webhook} took the test.", messages.SUCCESS)
            else:
                delivery.refresh_from_db()
                self.message_user(
                    request, f"The webhook {webhook} did not take the test: {delivery.result}", messages.ERROR
                )

    def _test_if_asked(self, request: HttpRequest, webhook: Webhook) -> HttpResponse | None:
        if "_test" not in request.POST:
            return None
        # So that no lock is held while the test waits.
        transaction.on_commit(lambda: self.send_test(request, Webhook.objects.filter(pk=webhook.pk)))
        self.message_user(request, f"Saved {webhook}.", messages.SUCCESS)
        return redirect("admin:routing_webhook_change", webhook.pk)


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ["happened", "event", "webhook", "progress"]
    list_filter = ["status", "webhook"]
    list_select_related = ["alert", "webhook"]
    fields = ["happened", "alert", "webhook", "status", "tries", "last_try", "result", "next_try", "data"]

    @admin.display(description="happened (UTC)")
    def happened(self, delivery: Delivery) -> str:
        return _moment(delivery.alert.created)

    def event(self, delivery: Delivery) -> str:
        data = delivery.alert.data
        about = data.get("tool") or data.get("agent") or data.get("name") or ""
        return format_html("{}<br>{}", delivery.alert, about)

    @admin.display(description="status", ordering="status")
    def progress(self, delivery: Delivery) -> str:
        """One column, so that the result is in view beside the admin's two sidebars."""
        summary = delivery.get_status_display()
        if delivery.tries:
            summary += f", tried {delivery.tries} time{pluralize(delivery.tries)}"
            if delivery.status == Delivery.Status.WAITING and delivery.next_try:
                summary += f", next on {_moment(delivery.next_try)}"
        return format_html("{}<br>{}", summary, delivery.result)

    def data(self, delivery: Delivery) -> str:
        return pretty(delivery.alert.data)


def _moment(moment: datetime) -> str:
    return dateformat.format(moment, "M j, H:i:s")
