"""The archive and backups on a real S3 server."""

import asyncio
import gzip
import os
import signal
import subprocess
import sys
import uuid

import pytest

from clawvm import ArchiveError, AsyncClawVM, ClawVM
from tests.support.command import Command
from tests.support.histories import assistant, user
from tests.support.redis_server import RedisServer
from tests.support.s3_server import BUCKET, S3Server
from tests.support.slow_uploads import SlowUploads
from tests.support.waiting import wait_until

HISTORY = [user("The code is zebra_4471."), assistant("Noted.")]


@pytest.fixture(scope="module")
def s3():
    with S3Server() as server:
        yield server


@pytest.fixture
def prefix(s3, monkeypatch):
    prefix = uuid.uuid4().hex
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CLAWVM_ARCHIVE_URL", f"s3://{BUCKET}/{prefix}")
    return prefix


@pytest.fixture
def url(prefix):
    """A Redis with one archived session."""
    with RedisServer("--appendfsync", "always") as server, ClawVM(server.url) as vm:
        vm.session("s", user="ann").append(HISTORY)
        Command(server.url)("archive", "--idle", "0s")
        yield server.url


def history(url, **options):
    with ClawVM(url, **options) as vm:
        return vm.session("s", user="ann").history()


def test_a_session_goes_to_the_bucket_comes_back_and_is_erased_from_it(s3, prefix, url):
    (body,) = s3.contents(f"{prefix}/sessions").values()
    assert b"zebra_4471" in gzip.decompress(body)

    async def read():
        async with AsyncClawVM(url) as vm:
            return await vm.session("s", user="ann").history()

    assert asyncio.run(read()) == HISTORY
    Command(url)("archive", "--idle", "0s")
    Command(url)("verify")
    Command(url)("erase", "user", "ann")
    assert s3.contents(f"{prefix}/sessions") == {}


def test_an_upload_that_the_server_finishes_after_an_erasure_leaves_no_text(s3, prefix, url):
    with ClawVM(url) as vm, SlowUploads(s3) as slow:
        vm.session("t").append([user("The code is okapi_9902.")])
        command = [sys.executable, "-m", "clawvm", "archive", "--idle", "0s", "--url", url]
        with subprocess.Popen(command, env=os.environ | {"AWS_ENDPOINT": slow.url}) as mover:
            try:
                wait_until(slow.holding.is_set, "the server has most of the upload")
            finally:
                mover.kill()
        assert vm.erase_session("t")
        answer = slow.finish()
    assert b"okapi" not in b"".join(map(gzip.decompress, s3.contents(prefix).values()))
    assert answer.startswith(b"HTTP/1.1 412")


def test_an_upload_that_timed_out_is_made_again_and_does_not_outlive_an_erasure(
    s3, prefix, url, monkeypatch
):
    with ClawVM(url) as vm, SlowUploads(s3, times_out=True) as slow:
        vm.session("t").append([user("The code is okapi_9902.")])
        with monkeypatch.context() as patch:
            patch.setenv("AWS_ENDPOINT", slow.url)
            assert "Archived 1 session" in Command(url)("archive", "--idle", "0s").stdout
        assert vm.erase_session("t")
        slow.finish()
    assert b"okapi" not in b"".join(map(gzip.decompress, s3.contents(prefix).values()))


@pytest.mark.parametrize("code", ["ARCHIVE_MISSING", "ARCHIVE_DAMAGED"])
def test_a_missing_or_damaged_object_is_a_typed_error(s3, prefix, url, code):
    bucket, (name,) = s3.bucket(f"{prefix}/sessions"), s3.contents(f"{prefix}/sessions")
    bucket.delete(name) if code == "ARCHIVE_MISSING" else bucket.put(name, b"other")
    with pytest.raises(ArchiveError) as raised:
        history(url)
    assert raised.value.code == code


def test_wrong_credentials_are_an_error_that_does_not_show_them(url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    with pytest.raises(ArchiveError, match="403") as raised:
        history(url)
    assert raised.value.code == "ARCHIVE_UNAVAILABLE"
    assert "hunter2" not in str(raised.value)


def test_a_silent_bucket_is_an_error_until_it_answers_again(s3, url):
    s3.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(ArchiveError) as raised:
            history(url, timeout=1)
    finally:
        s3.process.send_signal(signal.SIGCONT)
    assert raised.value.code == "ARCHIVE_UNAVAILABLE"
    assert history(url) == HISTORY


def test_a_backup_in_the_bucket_restores_into_an_empty_redis_and_archive(
    s3, prefix, url, monkeypatch
):
    place = f"s3://{BUCKET}/{prefix}-backups"
    for _ in range(2):
        Command(url, namespace=None)("backup", place, "--keep", 1)
    assert len({name.partition("/")[0] for name in s3.contents(f"{prefix}-backups")}) == 1

    monkeypatch.setenv("CLAWVM_ARCHIVE_URL", f"s3://{BUCKET}/{prefix}-new")
    with RedisServer() as empty:
        Command(empty.url, namespace=None)("restore", place)
        Command(empty.url)("verify")
        assert history(empty.url) == HISTORY
