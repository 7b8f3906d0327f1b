"""Following sign-in links."""

import re

import requests


def printed_link(hub):
    return re.search(r"http\S+/signin/\S+", hub.log)[0]


def follow_link(link):
    """Opens the link and presses its button. Returns the session that is then signed in."""
    session = requests.Session()
    session.get(link).raise_for_status()
    session.post(link, {"csrfmiddlewaretoken": session.cookies["hub_csrf"]}).raise_for_status()
    return session
