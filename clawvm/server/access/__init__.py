"""Who is calling, and what they may reach."""

from clawvm.server.access.callers import Admin, Agent, Caller, Reader
from clawvm.server.access.gate import Gate
from clawvm.server.loopback import is_loopback

__all__ = ["Admin", "Agent", "Caller", "Gate", "Reader", "is_loopback"]
