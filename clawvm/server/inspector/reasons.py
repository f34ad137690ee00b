"""Words why a page moved, from what the log says of that page and that turn."""

from __future__ import annotations

from clawvm.core.events import MessageAdded
from clawvm.core.pages import Resolution
from clawvm.server.inspector.memory_events import Standing
from clawvm.server.inspector.moves import Incident, Place, TurnFacts, is_page_in

_REPACKS = {
    "compact": "the caller asked for it with compact()",
    "reset": "the session was reset",
    "branch": "the history was edited",
    "erasure": "a page was erased",
    "claim": "a user claimed the session",
    "summary": "the provider summarised the history",
    "budget": "the budget grew",
    "counter": "the token counter changed",
    "tools": "the memory tools were turned on or off",
    "reread": "a result referred to an earlier read that was no longer in the window",
    "shape": "the last message changed, as memory or a new message was joined to it",
    "labels": "the last request held text that posed as a label",
    "thinking": "the provider would have refused the earlier signed thinking",
}
_LESS_OF_MEMORY: dict[Resolution | None, str] = {
    "pointer": "a pointer to it",
    "structured": "its short form",
    "compressed": "its end",
}
_INCIDENTS = {
    "read": ("paged in", "The model got it back with memory_read, in its reply to this turn."),
    "reused": ("paged in", "The model repeated its call, and this result was the answer."),
    "archived": ("archived", "It was archived after this turn."),
    "erased": ("erased", "Its text was erased after this turn."),
    "erased in part": ("erased in part", "A part of its text was erased after this turn."),
}


def of_repack(turn: TurnFacts) -> str | None:
    """Say why a turn was laid out anew, if it was."""
    if not turn.repack:
        return None
    if turn.repack != "overflow":
        return f"Repacked because {_REPACKS.get(turn.repack, f'of its {turn.repack}')}."
    if turn.wanted <= turn.allowed:
        return "Repacked because what this turn added did not fit within the request's limits."
    return (
        f"Repacked because the new messages took the request to about {turn.wanted:,} tokens, "
        f"and {turn.allowed:,} were allowed."
    )


def of_incident(incident: Incident) -> tuple[str, str]:
    """Return what to call an incident, and a sentence about it."""
    return ("fault", incident.detail) if incident.kind == "fault" else _INCIDENTS[incident.kind]


def of_slot(slot: str, place: Place, turn: TurnFacts) -> str:
    if slot == "tools" and turn.memory_tools:
        holds = "ClawVM's memory tools and any tools of the caller's"
    else:
        holds = "the caller's tools" if slot == "tools" else "the caller's system text"
    return f"Version {place.version} holds {holds}. It is in every request until the next version."


def of_message(row: MessageAdded, age: int, was: Place | None, now: Place, turn: TurnFacts) -> str:
    """Say why a message that is `age` turns old has its new place."""
    size = f"{row.load.tokens:,} tokens"
    if is_page_in(was, now, turn):
        return (
            f"A search for what bears on {_request(turn)}, or on a failure since, "
            f"brought back {now.passages:,} of its {size}."
        )
    if now.in_note:
        return f"{_left_behind(row, was, turn)} {_in_the_note(size, age, now, turn)}".strip()
    if was and not was.in_note and was.resolution == now.resolution == "full":
        if row.unsigned and now.tokens < was.tokens:
            return "Its signed thinking was left out, as it is valid only after the same messages."
        return "It was counted anew, as happens after an erasure or with another counter."
    match now.reason:
        case "oversize":
            return (
                f"Its {size} were too many for its share of the {turn.room:,} that were left "
                f"above the floors, so it was cut to {now.tokens:,}."
            )
        case "ask":
            return "It was then the user's latest message, which is in every request."
        case "task":
            return f"It is the task that the user's message m{turn.ask} carried on."
        case "pinned":
            return "It is pinned, as a standing instruction or by its tool's policy."
        case "page_in":
            return "It is ClawVM's own answer to the model's call."
        case "recent":
            which = f"the result of {row.tool}" if row.tool else f"a message of the {row.role}'s"
            return f"As {which} among the latest messages, it was sent word for word."
        case "reset":
            return "A reset hid it, with all the messages before the reset."
        case "abandoned":
            return "The caller edited or shortened the history, which no longer holds it."
    return "A newer ClawVM gave a reason that this one does not know."


def of_memory(
    version: int, standing: Standing, was: Place | None, now: Place, turn: TurnFacts
) -> str:
    """Say why a memory page has its new place. Version 0 is one that is unknown."""
    if now.withdrawn:
        state = standing if standing in ("archived", "erased") else "rewritten"
        return f"It had been {state}, so the request says that its earlier text no longer holds."
    if not now.tokens:
        return _memory_left_out(standing, was, turn)
    which = f"Version {version}" if version else "It"
    if was and was.version == now.version:
        return _memory_resized(which, was, now, turn)
    if now.reason == "pinned":
        why = f"{which} is hard-pinned, so it is in every request."
    elif now.reason == "changed":
        why = f"{which} was written during the session, so the model was told of it."
    else:
        why = f"{which} was chosen among the memory pages for {_request(turn)}."
    less = _LESS_OF_MEMORY.get(now.resolution)
    return f"{why} The room allowed only {less}." if less else why


def _memory_left_out(standing: Standing, was: Place | None, turn: TurnFacts) -> str:
    if standing in ("archived", "erased"):
        return f"It had been {standing}, so it was left out."
    if was and was.reason == "pinned":
        return f"It was no longer pinned, and was not chosen for {_request(turn)}."
    return (
        f"Memory was chosen anew for {_request(turn)}, and other pages were worth more per token."
    )


def _memory_resized(which: str, was: Place, now: Place, turn: TurnFacts) -> str:
    if was.resolution == now.resolution:
        return f"{which} was laid out anew, at the same resolution."
    chosen, form = (
        f"Memory was chosen anew for {_request(turn)}",
        _LESS_OF_MEMORY.get(now.resolution),
    )
    if form and now.tokens < was.tokens:
        return f"{chosen}. Other pages were worth more per token, which left room only for {form}."
    return f"{chosen}, and there was now room for {form or 'all of it'}."


def _left_behind(row: MessageAdded, was: Place | None, turn: TurnFacts) -> str:
    if was and was.passages:
        return "The passages that a search had brought back were dropped."
    if was and was.in_note:
        return ""
    if was and row.page == turn.ask_before and turn.ask > row.page:
        return f"The user's latest message was now m{turn.ask}."
    if row.page < turn.tail <= turn.last_page:
        return f"The messages that stayed word for word began at m{turn.tail}."
    return "It could not stay among the messages that were sent word for word."


def _in_the_note(size: str, age: int, now: Place, turn: TurnFacts) -> str:
    note = f"The note had {turn.note_tokens:,} tokens for {_counted(turn.noted_pages, 'page')}"
    page = f"this one, {_counted(age, 'turn')} old" if age else "this one"
    if not now.tokens:
        return f"{note}, and others were worth more per token than {page}."
    if now.resolution == "full":
        return f"{note}, and quoted all of {page}."
    return f"{note}, and gave {now.tokens:,} to {page}, in place of its {size}."


def _request(turn: TurnFacts) -> str:
    return f"the user's message m{turn.ask}" if turn.ask else "the request"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
