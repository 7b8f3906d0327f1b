from django import db
from django.http import HttpRequest, JsonResponse

from agents import database
from agents.models import Revision
from routing.hub import running_hub


async def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


async def ready(request: HttpRequest) -> JsonResponse:
    """The database answers, and the hub has started, which includes training its classifier."""
    try:
        await database.run(Revision.current)
        await running_hub()
    except db.Error:
        return JsonResponse({"status": "unavailable", "reason": "The database does not answer."}, status=503)
    return JsonResponse({"status": "ok"})
