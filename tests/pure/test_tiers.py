"""Every test is in a folder that CI runs, and the pure ones cannot reach Redis."""

import re

import pytest
import redis

from tests.support.paths import ROOT
from tests.support.redis_server import RedisServer


def test_every_test_file_belongs_to_a_target_that_ci_runs():
    targets = re.findall(r"\btest-([a-z]+)", (ROOT / ".ci" / "run").read_text())
    folders = ["pure", "with_redis", "compatibility"]
    folders += [f"{tier}/{name}" for tier in ("end_to_end", "deployment") for name in targets]
    covered = {path for name in folders for path in (ROOT / "tests" / name).rglob("test_*.py")}
    assert set((ROOT / "tests").rglob("test_*.py")) == covered


def test_a_pure_test_cannot_start_or_reach_redis(tmp_path):
    with pytest.raises(pytest.fail.Exception, match="with_redis"), RedisServer():
        pass
    with pytest.raises(pytest.fail.Exception, match="with_redis"):
        redis.Redis.from_url(f"unix://{tmp_path}/redis.sock").ping()
