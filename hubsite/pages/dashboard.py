from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.llm.provider import has_default_model
from hubsite.live import current_hub
from hubsite.pages.staff import staff_only


@staff_only
def page(request: HttpRequest) -> HttpResponse:
    hub = current_hub()
    context = {"encoder_warning": hub.encoder_warning, "has_model": has_default_model()}
    return render(request, "hub/dashboard.html", context)
