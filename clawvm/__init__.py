"""Virtual memory for LLM agents. The names exported here are the whole public interface."""

from clawvm.client.aio import AsyncClawVM, AsyncSession
from clawvm.client.sync import ClawVM, Session
from clawvm.core.errors import (
    AccessDeniedError,
    BudgetError,
    ClawVMError,
    InvalidInputError,
    StoreUnavailableError,
    WriteRejectedError,
)
from clawvm.core.faults import Fault
from clawvm.turn.render import Prompt
from clawvm.turn.settings import ToolPolicy

__all__ = [
    "AccessDeniedError",
    "AsyncClawVM",
    "AsyncSession",
    "BudgetError",
    "ClawVM",
    "ClawVMError",
    "Fault",
    "InvalidInputError",
    "Prompt",
    "Session",
    "StoreUnavailableError",
    "ToolPolicy",
    "WriteRejectedError",
]
