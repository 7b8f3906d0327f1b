import asyncio

from asgiref.testing import ApplicationCommunicator

from hubsite.http import django_slots, router


async def test_pages_queue_for_django_and_are_shed_after_a_while(monkeypatch):
    monkeypatch.setattr(django_slots, "AT_ONCE", 1)
    monkeypatch.setattr(django_slots, "QUEUE_SECONDS", 0.3)
    release = asyncio.Event()

    async def django(scope, receive, send):
        await release.wait()
        await send({"type": "http.response.start", "status": 200})

    application, scope = router.HttpRouter([], django), {"path": "/", "headers": []}
    first, shed = ApplicationCommunicator(application, scope), ApplicationCommunicator(application, scope)
    assert await first.receive_nothing(0.01)
    refusal = await shed.receive_output(10)
    assert (refusal["status"], dict(refusal["headers"])[b"Retry-After"]) == (503, b"1")
    queued = ApplicationCommunicator(application, scope)
    release.set()
    assert [(await each.receive_output(10))["status"] for each in (first, queued)] == [200, 200]
