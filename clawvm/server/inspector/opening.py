"""`clawvm serve --open`."""

from __future__ import annotations

import threading
import webbrowser
from urllib.parse import urlencode

_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def open_in_browser(host: str, port: int, session: str) -> None:
    host = _LOOPBACK_OF_WILDCARD.get(host, host)
    origin = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    address = f"{origin}/#{urlencode({'session': session})}"
    print(f"The inspector is at {address}", flush=True)
    # Some browsers do not return until they are closed.
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
