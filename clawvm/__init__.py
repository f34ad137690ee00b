"""Virtual memory for LLM agents. The names exported here are the whole public interface."""

from clawvm.client.aio import AsyncClawVM, AsyncMemory, AsyncSession
from clawvm.client.sync import ClawVM, Memory, Session
from clawvm.client.transaction import Transaction
from clawvm.core.errors import (
    AccessDeniedError,
    ArchiveError,
    BudgetError,
    ClawVMError,
    ConflictError,
    InvalidInputError,
    LimitExceededError,
    StoreUnavailableError,
    WriteRejectedError,
)
from clawvm.core.events import Rejection
from clawvm.core.faults import Fault
from clawvm.engine.tracing.telemetry import setup_tracing
from clawvm.memory.page import Page, Receipt
from clawvm.memory.writes import Write
from clawvm.tools.recall import Hit, Recall
from clawvm.turn.render.prompt import Prompt
from clawvm.turn.settings import ToolPolicy

__all__ = [
    "AccessDeniedError",
    "ArchiveError",
    "AsyncClawVM",
    "AsyncMemory",
    "AsyncSession",
    "BudgetError",
    "ClawVM",
    "ClawVMError",
    "ConflictError",
    "Fault",
    "Hit",
    "InvalidInputError",
    "LimitExceededError",
    "Memory",
    "Page",
    "Prompt",
    "Recall",
    "Receipt",
    "Rejection",
    "Session",
    "StoreUnavailableError",
    "ToolPolicy",
    "Transaction",
    "Write",
    "WriteRejectedError",
    "setup_tracing",
]
