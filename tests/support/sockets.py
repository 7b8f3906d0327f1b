import json

from websockets.sync.client import connect


def open_socket(server, path, session=None, origin=""):
    cookie = {"Cookie": f"hub_session={session.cookies['hub_session']}"} if session else {}
    url = server.url.replace("http", "ws") + path
    return connect(url, origin=server.url if origin == "" else origin, additional_headers=cookie, proxy=None)


def until(socket, kind):
    while (frame := json.loads(socket.recv(10)))["type"] != kind:
        pass
    return frame


def feed(socket):
    """Each item that a dashboard is sent, with whether it came in the live feed and not in a catch-up."""
    catching_up = False
    while True:
        items = json.loads(socket.recv(10))["items"]
        yield from ((item, not catching_up) for item in items)
        catching_up = bool(items) and items[0]["type"] == "status"
