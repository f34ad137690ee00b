"""Wait for something that another process does."""

import time


def wait_until(condition, what, seconds=60):
    """The limit only ends a test that would hang; it is no claim about speed."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.02)
