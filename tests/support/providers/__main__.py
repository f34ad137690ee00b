"""`python -m tests.support.providers` prints its URL, and serves until it is stopped."""

import argparse
import pkgutil
import signal

from .endpoint import Endpoint

parser = argparse.ArgumentParser(description="Serve the providers' APIs on loopback.")
parser.add_argument("--model", type=pkgutil.resolve_name, help="a script, as module:function")
parser.add_argument("--port", type=int)
parser.add_argument("--limit", type=int)
parser.add_argument("--multiplier", type=float)
options = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
with Endpoint(**options) as endpoint:
    print(endpoint.url, flush=True)
    signal.pause()
