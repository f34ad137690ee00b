"""Watch how often a function runs, for tests that work is not repeated."""

import sys
import threading
from contextlib import contextmanager


@contextmanager
def calls_to(function):
    """Yield a list that gains the arguments of each call, here and in threads that start later."""
    calls, code = [], function.__code__

    def profile(frame, event, _):
        if event == "call" and frame.f_code is code:
            calls.append(dict(frame.f_locals))

    sys.setprofile(profile)
    threading.setprofile(profile)
    try:
        yield calls
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
