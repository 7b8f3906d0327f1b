import pytest
from django.core.management import call_command


@pytest.fixture
def command(db, capsys, settings, tmp_path, monkeypatch):
    """Runs a command in this process, and returns its `out` and `err`."""
    settings.HUB_DATA_DIR = tmp_path
    monkeypatch.setattr("hubsite.boot.setup.database_exists", lambda: True)  # the tests' may be in memory

    def command(*args):
        call_command(*map(str, args))
        return capsys.readouterr()

    return command
