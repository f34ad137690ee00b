"""Defines pages, events, the page table and the planner. Nothing here does I/O."""
