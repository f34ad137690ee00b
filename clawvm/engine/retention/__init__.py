"""Erases idle sessions, old messages and old pages. Start at `sweep.py`.

It is not a `Task`: it must run on a full Redis, which refuses to schedule anything.
"""
