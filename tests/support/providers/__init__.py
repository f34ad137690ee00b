"""The providers, played from their published rules and sharing nothing with `clawvm.formats`.

Each of `PROVIDERS` has `validate(body)`, which raises `Refusal`, and `tokens(body)`.
"""

from .common import Refusal
from .endpoint import MODEL, PROVIDERS, Endpoint
from .script import Call, Failure, Reply, Request, in_order

__all__ = [
    "MODEL",
    "PROVIDERS",
    "Call",
    "Endpoint",
    "Failure",
    "Refusal",
    "Reply",
    "Request",
    "in_order",
]
