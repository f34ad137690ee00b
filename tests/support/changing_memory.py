"""Stored rules and memory that change while a recorded session is replayed."""

import json


def remember(memory, turn):
    """Write what is due before this turn, which counts from 0."""
    if turn in (0, 9):
        memory.create(f"rule-{turn}", f"Obey standing rule {turn}.", type="constraint")
    if turn % 20 in (0, 5):
        memory.append("notes", f"Liked turn {turn}.")


def assert_remembered(prompt):
    """For the last request of a replay, which shows that the writes reached the session."""
    sent = json.dumps(prompt.request)
    assert "Obey standing rule 0." in sent and "Liked turn 0." in sent
