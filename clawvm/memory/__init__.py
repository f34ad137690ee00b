"""Reads memory pages and applies the rules for writing them, with no I/O.

To follow a write, read `engine/memory.py` and then `writeback.py`. A version stores only what it
added, so an append costs the same however long the page is.

Each page has two guards. Every write moves the first, and all but appends move the second. An
application's append to an unpinned page reads only the second, so appends do not retry for each
other. One more guard for each scope covers the quota.

A turn watches the user's and the shared log in its own commit, so it sees earlier writes with no
extra round trip. It weighs only the newest pages and those that a search finds, so its cost does
not grow with the scope.
"""
