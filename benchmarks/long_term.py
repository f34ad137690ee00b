"""How much of a long acquaintance comes back when the user asks about it.

It scores retrieval, not answers, on a file in the format of LoCoMo (Maharana and others, 2024).
"""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.population import client
from clawvm import ClawVM, Session
from clawvm.core.errors import InvalidInputError
from clawvm.text.tokens import get_counter

BUDGET, HITS = 4_000, 10
# The questions of this category are those that the dialogue does not answer.
_UNANSWERABLE = 5
_TURN_ID = re.compile(r"D\d+:\d+")

Message = dict[str, str]
Asker = Callable[[], tuple[Session, list[Message]]]
"""Gives the session in which to ask a question, and the history before it."""


class Dialogue(NamedTuple):
    sittings: list[list[Message]]
    questions: list[tuple[str, list[str]]]
    """Each with the turns that answer it."""


def read_dialogues(path: Path) -> list[Dialogue]:
    try:
        dialogues = [_dialogue(each) for each in json.loads(path.read_text(encoding="utf-8"))]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InvalidInputError(f"{path} cannot be read as LoCoMo's JSON: {error!r}") from None
    if not any(each.questions for each in dialogues):
        raise InvalidInputError(f"{path} has no question that names the turns that answer it.")
    return dialogues


def run(url: str, dialogues: Sequence[Dialogue]) -> dict[str, Any]:
    with client(url) as vm:
        rows = [
            _row(vm, dialogues, stored, look)
            for stored in (many_sessions, one_session)
            for look in (request, recall)
        ]
    return {"questions": sum(len(each.questions) for each in dialogues), "rows": rows}


def one_session(vm: ClawVM, user: str, dialogue: Dialogue) -> Asker:
    history = [message for sitting in dialogue.sittings for message in sitting]
    session = vm.session(user, user=user, budget=BUDGET)
    session.append(history)
    return lambda: (session, history)


def many_sessions(vm: ClawVM, user: str, dialogue: Dialogue) -> Asker:
    def another() -> Session:
        return vm.session(uuid.uuid4().hex, user=user, budget=BUDGET, remember=True)

    for sitting in dialogue.sittings:
        another().append(sitting)
    return lambda: (another(), [])


def request(session: Session, history: list[Message], question: str) -> str:
    prompt = session.assemble([*history, {"role": "user", "content": question}])
    return "\n".join(text for message in prompt.messages for text in _texts(message["content"]))


def recall(session: Session, _: list[Message], question: str) -> str:
    result = session.recall(question, limit=HITS)
    if result.status not in ("ok", "no_match"):
        raise RuntimeError(f"A search failed: {result.reason}")
    return "\n".join(hit.text for hit in result.hits)


def _row(
    vm: ClawVM,
    dialogues: Sequence[Dialogue],
    stored: Callable[[ClawVM, str, Dialogue], Asker],
    look: Callable[[Session, list[Message], str], str],
) -> dict[str, Any]:
    count, found, sizes = get_counter(None), list[bool](), []
    for dialogue in dialogues:
        user = uuid.uuid4().hex
        asker = stored(vm, user, dialogue)
        for question, answering in dialogue.questions:
            shown = look(*asker(), question)
            found += (turn in shown for turn in answering)
            sizes.append(count(shown))
        vm.erase_user(user)
    return {
        "stored": stored.__name__,
        "look": look.__name__,
        "found_percent": round(100 * sum(found) / len(found), 1),
        "mean_tokens": sum(sizes) // len(sizes),
    }


def _dialogue(sample: dict[str, Any]) -> Dialogue:
    talk, texts = sample["conversation"], {}
    sittings: list[list[Message]] = []
    while turns := talk.get(f"session_{len(sittings) + 1}"):
        sittings.append([])
        for turn in turns:
            texts[turn["dia_id"]] = text = " ".join(turn["text"].split())
            role = "user" if turn["speaker"] == talk["speaker_a"] else "assistant"
            sittings[-1].append({"role": role, "content": f"{turn['speaker']}: {text}"})
    questions = []
    for each in sample["qa"]:
        cited = texts.keys() & _TURN_ID.findall(" ".join(each["evidence"]))
        if cited and each["category"] != _UNANSWERABLE:
            questions.append((each["question"], [texts[name] for name in sorted(cited)]))
    return Dialogue(sittings, questions)


def _texts(content: Any) -> Iterator[str]:
    yield from [content] if isinstance(content, str) else (block["text"] for block in content)
