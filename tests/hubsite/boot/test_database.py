from tests.support.process import HubProcess

FULL = 2


def test_sqlite_syncs_each_commit_to_disk(tmp_path):
    script = "from django.db import connection; print(*connection.cursor().execute('pragma synchronous').fetchone())"
    hub = HubProcess(tmp_path, DATABASE_URL="")
    hub.run("migrate")
    assert int(hub.run("shell", "--no-imports", "-c", script).stdout) == FULL
