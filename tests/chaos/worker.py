"""A worker's process: the real command, forked so that it restarts at once."""

import os
import sys

from clawvm_workers.cli import main


def run(log, options):
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = ["clawvm-worker", "--lease", "1s", *options]
    main()
