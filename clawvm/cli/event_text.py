"""One line of detail for an event of the log."""

from __future__ import annotations

from clawvm.cli.terminal import counted
from clawvm.core.layout import Footprint
from clawvm.core.pages import message_id
from clawvm.engine.placements import Report

_OWN_COLUMNS = ("seq", "at", "writer", "actor", "event")


def describe_event(event: Report) -> str:
    match event["event"]:
        case "message_added":
            calls = ", ".join(tool for _, tool in event.get("calls", ()))
            words = [message_id(event["page"]), event["role"], event.get("tool")]
            about = " ".join(filter(None, words)) + (f" calls {calls}" if calls else "")
            return f"{about}, {_tokens(event)}"
        case "slot_set":
            return f"{event['slot']} version {event['version']}, {_tokens(event)}"
        case "turn_taken":
            text = "turn {turn}, {tokens:,} of {budget:,} tokens, {cached:,} cached".format(**event)
            if "repack" in event:
                text += f", repack: {event['repack']}"
            elif "cache_break" in event:
                text += f", cache break: {event['cache_break']}"
            return text + (
                f", {counted(len(event['faults']), 'fault')}" if "faults" in event else ""
            )
        case "turn_refused":
            return str(event["cause"])
        case "page_written":
            kind = f"{'pinned ' if event.get('pin') == 'hard' else ''}"
            kind += event.get("type", "preference")
            return f"{event['op']} {event['page']}, {kind}, by the {event.get('by', 'application')}"
        case "claimed":
            return f"by user {event['user']}"
        case "page_erased":
            return f"{'message' if event.get('message') else 'memory page'} {event['page']}"
        case "write_staged":
            return f"stage {event['stage']}, for {event['scope']} memory"
        case "stage_redacted" | "stage_received" | "stage_settled":
            return f"stage {event['stage']}"
        case "write_rejected":
            return "{code}: {op} {scope}:{page}, by the {by}".format_map(event["rejection"])
    return ", ".join(
        f"{key}: {' '.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in event.items()
        if key not in _OWN_COLUMNS and value is not None
    )


def _tokens(event: Report) -> str:
    return counted(Footprint(*event["load"]).tokens, "token")
