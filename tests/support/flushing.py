"""Django empties the database after each test, and most of that time goes on making the same permissions again."""

from contextlib import contextmanager
from unittest.mock import patch

from django.contrib.contenttypes.management import create_contenttypes
from django.db.models.signals import post_migrate

_KEPT = ("auth_permission", "django_content_type")


@contextmanager
def keeping_permissions():
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)
    with patch("django.core.management.commands.flush.sql_flush", _flush_the_rest):
        yield


def _flush_the_rest(style, connection, **options):
    tables = connection.introspection.django_table_names(only_existing=True, include_views=False)
    return connection.ops.sql_flush(style, [table for table in tables if table not in _KEPT], **options)
