"""Reads memory pages and applies the rules for writing them. No I/O."""
