"""Keeps each scope's log in Redis. Start at `transact.py`.

An entry of a log is one commit: a random id and a list of events. Entry ids are gapless sequence
numbers. A process's copy of a scope is a `Replica`. Its cursor is a sequence number with that
commit's id, so it notices when the log under it was replaced, and reloads.

A commit fails if another has written one of the guards that it read (`core/guards.py`). All turns
share one guard, so they commit by compare-and-set, and other events never get in their way. A
commit is safe to send twice, because the script looks for its id after the cursor.

Snapshots and index checkpoints only save time, and deleting them loses nothing. A snapshot holds
only the pages that a turn works with, so opening a long session does not read all of it.
"""
