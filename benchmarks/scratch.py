"""Importing this sets Django up on an empty, temporary hub that calls no model."""

import os
import tempfile

import django

_folder = tempfile.TemporaryDirectory()
os.environ.update(
    DJANGO_SETTINGS_MODULE="hubsite.settings",
    HUB_DATA_DIR=_folder.name,
    HUB_ROUTER_MODEL="none",
    PYTHON_DOTENV_DISABLED="1",
)
django.setup()
