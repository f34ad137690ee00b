"""The notes that stand for paged-out history, made in three steps with no I/O.

1. `extract` finds all that a note might show of one page. A worker can do it ahead of time.
2. `select` chooses among the extracts of many pages, by the weights in `select/weights.py`.
3. `write` words the choice, and tells `select` what its wording costs.

`compose.compose_notes` runs the last two, and is what a repack calls.
"""
