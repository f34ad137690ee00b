"""Erases messages, pages, sessions and users."""
