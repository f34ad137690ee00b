"""The workers' processes: the real commands, forked so that they restart at once."""

import contextlib
import os
import sys
import time

import clawvm.cli
from clawvm_workers.cli import main


def run(log, options):
    _write_to(log)
    sys.argv = ["clawvm-worker", "--lease", "1s", *options]
    main()


def archive_again_and_again(log, url):
    """Unlike a worker, it takes even the sessions that are in use."""
    _write_to(log)
    sys.argv = ["clawvm", "archive", "--idle", "0s", "--all-namespaces", "--url", url]
    while True:
        with contextlib.suppress(SystemExit):
            clawvm.cli.main()
        sys.stdout.flush()
        time.sleep(0.3)


def _write_to(log):
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
