from tests.routing.marks.conftest import sent, tell  # noqa: F401
