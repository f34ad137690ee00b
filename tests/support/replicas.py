"""Other clients of the same store, and the store's keys as an operator sees them."""

import hashlib
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import redis

from clawvm import ClawVM


def replica(url, namespace, **options):
    """A client that has nothing cached, for use in a `with` statement."""
    return closing(ClawVM(url, namespace=namespace, **options))


def keys_of(client, namespace, suffix=""):
    return sorted(client.keys(f"*{namespace}*{suffix}"))


def delete_snapshots(url, namespace):
    """Returns how many there were."""
    with redis.Redis.from_url(url) as client:
        return sum(client.delete(key) for key in keys_of(client, namespace, ":snapshot"))


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def digests_in_new_process(url, namespace, session_id, turns):
    """Digests of a session's history and of the requests of these turns."""
    done = subprocess.run(
        [sys.executable, "-m", __name__, url, namespace, session_id, *map(str, turns)],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    history, *requests = done.stdout.split()
    return history, requests


def _print_digests(url, namespace, session_id, *turns):
    with replica(url, namespace) as vm:
        session = vm.session(session_id, budget=1_000)
        print(digest(session.history()))
        for turn in turns:
            print(digest(session.prompt_at(int(turn)).request))


if __name__ == "__main__":
    _print_digests(*sys.argv[1:])
