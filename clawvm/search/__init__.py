"""Finds passages by their words. No I/O."""
