"""The CronJobs' own commands, from one release into a new one."""

import shutil
import uuid

import pytest

from tests.support.deployment.local_release import LocalRelease
from tests.support.s3_server import BUCKET, S3Server

SESSIONS = {"archived": "Where is order 17?", "also-archived": "And 18?", "live": "Order 19?"}
TOKENS = {"agent": {"namespace": "shop", "role": "agent"}}


@pytest.fixture(params=["volumes", "buckets"])
def places(request):
    """Gives the values and Secrets of a release with an empty archive, and the same backups."""
    values = {"auth": {"tokens": TOKENS}, "backup": {"enabled": True, "keep": 2}}
    if request.param == "volumes":
        yield lambda: (values, {})
        return
    with S3Server() as s3:
        values["backup"] |= {"url": f"s3://{BUCKET}/backups"}
        archive = {"existingSecret": "s3"}
        yield lambda: (
            values | {"archive": archive | {"url": f"s3://{BUCKET}/{uuid.uuid4().hex}"}},
            {"s3": s3.environment},
        )


def on_worker(release, *arguments):
    return release.execute("Deployment", "worker", "clawvm", *arguments)


def say(release, session, *texts):
    roles = ("user", "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    body = {"messages": messages, "user": "ann"}
    answer = release.request("server-a", "POST", f"/v1/sessions/{session}/turns", json=body)
    return answer.raise_for_status().json()


def test_a_backup_restores_into_an_empty_redis_and_archive_and_verifies(places, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    with LocalRelease(tmp_path / "old", *places()) as old:
        old.start_redis()
        old.start_all()
        for session, text in SESSIONS.items():
            say(old, session, text)
        on_worker(old, "memory", "write", "rule", "Be brief.", "--namespace", "other")
        old.run_job("backup")
        # A worker that is busy with a session keeps it from leaving.
        old.wait_for_workers()
        archived = on_worker(old, "archive", "--idle", "0s", "--namespace", "shop")
        assert "Archived 3 sessions" in archived
        assert say(old, "live", SESSIONS["live"], "Sent.", "Thanks.")["turn"] == 2
        old.run_job("backup")
        assert "Deleted" in old.run_job("backup")
        with old.redis() as client:
            assert len(client.keys("*:session:*:text")) == 1

    if (volume := tmp_path / "old" / "clawvm-backup").exists():
        shutil.move(volume, tmp_path / "new")
    shutil.rmtree(tmp_path / "old")
    with LocalRelease(tmp_path / "new", *places()) as new:
        new.start_redis()
        new.start_all()
        assert "of 2 namespaces" in new.run_job("restore")
        for namespace in ("shop", "other"):
            on_worker(new, "verify", "--namespace", namespace)
        for session, text in SESSIONS.items():
            history = new.request("server-a", "GET", f"/v1/sessions/{session}/history?user=ann")
            assert text in history.raise_for_status().text
        assert say(new, "archived", SESSIONS["archived"], "Sent.", "Thanks.")["turn"] == 2
        assert "Be brief." in on_worker(new, "memory", "read", "rule", "--namespace", "other")
