"""Moves whole scopes out of Redis and back. Read `moving.py`, and then `reading.py`.

`transact` brings a session back before any decision sees it, unless the caller passes `on_stubs`.
Housekeeping calls `engine.archiving.visit`, which first asks the stub whether there is any work.
A write that a full Redis refuses waits in the link's `make_room`, so all writes wait alike.
"""
