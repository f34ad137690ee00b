"""Finding faults in the request as rendered, so that a bug in the planner shows as one."""

from __future__ import annotations

from collections.abc import Sequence

from clawvm.core.faults import Fault, FaultKind
from clawvm.core.pages import message_id
from clawvm.formats.messages import Message
from clawvm.turn.pages import Pages


def observe(pages: Pages, body: Sequence[Message], repack: str | None) -> list[Fault]:
    rows = pages.transcript.floors()
    pages.prefetch(row.page for row in rows)
    faults = []
    for row in rows:
        text = pages.message(row.page).view.text
        if not any(message.view.text == text for message in body):
            lost = row.role == "system" and repack in ("compact", "reset")
            kind: FaultKind = "bootstrap_loss" if lost else "pinned_invariant_miss"
            faults.append(Fault(kind, message_id(row.page), "absent from the request"))
    return faults
