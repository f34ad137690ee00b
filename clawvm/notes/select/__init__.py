"""Selects which extracts a note shows, within its tokens."""
