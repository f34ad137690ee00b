"""Extracts from one page everything that a note might show of it."""
