from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.llm.provider import has_default_model
from hubsite.pages.staff import staff_only
from routing.hub import running_hub


@staff_only
def page(request: HttpRequest) -> HttpResponse:
    hub = async_to_sync(running_hub)()
    context = {"encoder_warning": hub.encoder_warning, "has_model": has_default_model()}
    return render(request, "hub/dashboard.html", context)
