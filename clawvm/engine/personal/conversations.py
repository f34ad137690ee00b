"""Describes one session for its user's export."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from clawvm.core.events import MessageAdded, SlotSet
from clawvm.core.pages import message_id
from clawvm.core.transcript import Transcript
from clawvm.engine.context import Context
from clawvm.engine.personal.own_messages import OwnMessages
from clawvm.engine.personal.owner import Owner
from clawvm.engine.personal.rejections import rejected_in
from clawvm.engine.personal.stored import Stored, moment
from clawvm.engine.personal.versions import describe_pages
from clawvm.engine.personal.write_calls import WITHHELD, Memories
from clawvm.engine.placements import Report
from clawvm.formats.messages import Message
from clawvm.tools.recall import speaker_of
from clawvm.turn import refs
from clawvm.turn.pages import readable


def describe_conversation(context: Context, owner: Owner, session: Stored) -> Report:
    """Describe a session with every message, whether or not a model can still see it."""
    transcript, text_at = session.table.transcript, session.draft.text
    assert transcript.opened
    own = OwnMessages(context, owner, session)
    withheld = transcript.rows.keys() - own.shown.keys()
    stories = (s for s in transcript.stories if not any(map(s.covers, withheld)))
    slots = {
        refs.slot(slot.slot, slot.version): at
        for at, slot in session.events(SlotSet)
        if slot.slot != "tools"
    }
    return {
        "session": session.id,
        "parent": transcript.opened.parent,
        "started": moment(session.started),
        "last_used": moment(session.table.used_at),
        "claimed": transcript.claimed,
        "instructions": [
            {"at": moment(at), **_said(Message(own.format, original))}
            for ref, at in slots.items()
            if ref not in own.others_texts
            for original in text_at(ref) or ()
        ],
        "messages": [
            {
                "id": message_id(page),
                "at": moment(at),
                "state": _state(transcript, page),
                **_said(own.shown[page]),
                "summary": text_at(refs.summary(page)) if page in own.whole else None,
            }
            for at, event in session.events(MessageAdded)
            if (page := event.page) in own.shown
        ],
        "messages_withheld": len(withheld) + len(own.others_texts.intersection(slots)),
        "stories": [text for story in stories if (text := text_at(refs.story(story)))],
        "memory": describe_pages(session, owner.session_pages[session.id]),
        "staged": [
            _staged(scope, write, owner.memories_of(session.id))
            for scope, write in session.staged_writes()
            if not owner.has_company(session.id)
        ],
        "rejected": rejected_in(owner, session),
    }


def _staged(scope: str, write: Mapping[str, Any], memories: Memories) -> Report:
    content, structured = write.get("content"), write.get("structured")
    if content and (page := memories[scope].get(write["page"])) and page.is_mixed:
        own = page.of_attempt(write["op"], content)
        content, structured = WITHHELD if own is None else own, None
    about = {"scope": scope, "op": write["op"], "page": write["page"]}
    return about | {"content": content, "structured": structured}


def _state(transcript: Transcript, page: int) -> str:
    if page in transcript.erased:
        return "erased"
    if page in transcript.hidden:
        return "hidden"
    return "current" if page in transcript.branch else "abandoned"


def _said(message: Message) -> Report:
    view = message.view
    thoughts = [thought.text for thought in view.thinking + view.reasoning]
    thoughts.append(message.original.get("reasoning_content", ""))
    return {
        "role": view.role,
        "speaker": speaker_of(view, message.original),
        "text": readable(view),
        "thinking": [text for text in thoughts if text and isinstance(text, str)],
        "attachments": [media.kind for media in view.media],
        "original": message.original,
    }
