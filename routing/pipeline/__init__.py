"""The steps of `routing.hub`, and what passes between them."""
