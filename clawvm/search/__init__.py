"""Finds passages of pages, with no I/O. Each search method is a module with an `index.Index`."""
