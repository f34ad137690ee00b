"""Compare a released snapshot with today's. Anything may be added, except a requirement."""

import json


def breaks(released, current, path=""):
    """Yield a line for each part of `released` that `current` does not keep."""
    if isinstance(released, dict) and isinstance(current, dict):
        for name in current.get("requires", ()):
            if name not in released.get("requires", ()):
                yield f"{path} now requires {name}"
        for key, value in released.items():
            inner = f"{path} > {key}" if path else key
            if key == "requires":
                continue
            if key in current:
                yield from breaks(value, current[key], inner)
            else:
                yield f"{inner} is gone"
    elif isinstance(released, list) and isinstance(current, list):
        yield from (f"{path} lost {json.dumps(item)}" for item in released if item not in current)
    elif released != current:
        yield f"{path} was {json.dumps(released)}, and is {json.dumps(current)}"
