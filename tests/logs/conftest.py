import pytest

from clawvm.harnesses.transcripts import read_transcript
from tests.logs.writers import save
from tests.support.command import Command


@pytest.fixture
def read(tmp_path):
    return lambda records, kind=None: read_transcript(save(tmp_path / "log.jsonl", records), kind)


@pytest.fixture
def clawvm(redis_url, namespace):
    return Command(redis_url, namespace)
