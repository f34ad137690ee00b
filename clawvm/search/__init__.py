"""Finds passages of pages, with no I/O. Each search method is a module with an `index.Index`.

To combine methods, write an `Index` that holds several. `engine/search.py` runs a search: one
decision gathers the text that is not yet indexed, ranking runs outside any decision, and a second
decision reads the spans that were found. A turn's search also indexes the pages that the turn is
about to commit, and the next search replaces them with what was committed.
"""
