"""An admin form, as a browser would send it back."""

from html.parser import HTMLParser


class OpenForm(HTMLParser):
    """The first form with an id that ends in `_form`. `values` has a list for each name."""

    def __init__(self, client, response):
        super().__init__()
        self.client = client
        self.path = response.request["PATH_INFO"]
        self.text = response.text
        self.values = {}
        self._is_inside = False
        self._select = self._textarea = ""
        self.feed(self.text)

    def save(self, **typed):
        """None unticks a box. Returns the form if it comes back, and None if it was saved."""
        values = {name: value for name, value in (self.values | typed).items() if value is not None}
        response = self.client.post(self.path, values)
        if response.status_code == 302:
            return None
        assert response.status_code == 200
        return OpenForm(self.client, response)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self._is_inside = attrs.get("id", "").endswith("_form")
            if self._is_inside:
                self.path = attrs.get("action", self.path)
        elif not self._is_inside:
            return
        elif tag == "select":
            self._select = attrs["name"]
        elif tag == "option" and "selected" in attrs:
            self.values.setdefault(self._select, []).append(attrs["value"])
        elif tag == "textarea":
            self._textarea = attrs["name"]
        elif tag == "input" and attrs["type"] in ("checkbox", "radio"):
            if "checked" in attrs:
                self.values.setdefault(attrs["name"], []).append(attrs.get("value", "on"))
        elif tag == "input" and attrs["type"] != "submit":
            self.values.setdefault(attrs["name"], []).append(attrs.get("value", ""))

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] = [data.removeprefix("\n").replace("\n", "\r\n")]
            self._textarea = ""


def open_form(client, row):
    return OpenForm(client, client.get(f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/change/"))
