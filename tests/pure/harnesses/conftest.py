import pytest

from clawvm.harnesses.transcripts import read_transcript
from tests.support.log_writers import save


@pytest.fixture
def read(tmp_path):
    return lambda records, kind=None: read_transcript(save(tmp_path / "log.jsonl", records), kind)
