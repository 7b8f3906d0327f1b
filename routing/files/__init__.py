"""Uploads, their storage, and what an agent is given of them."""
