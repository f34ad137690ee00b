"""Takes one turn, in four steps and with no I/O. Start at `take.py`.

The steps read the session through `Pages`, and what they change collects in `Changes`.

A page is a piece of the provider's messages. A format splits or groups them so that each tool
result and each reply is one page, and the field `_clawvm` of a stored piece says how to join them
again. Renamed calls and dropped thinking are in the layout, and not in the page.

A rendering is a page's text at one resolution. It is stored when it is first sent, so a request can
be rebuilt byte for byte even after ClawVM's wording has changed. It quotes lines and memory pages
by their place, so each text is stored once, and deleting it erases it from every session.

The tools, the leading system text and a trailer are in versioned slots outside the history. A
trailer is a last message that a harness adds to one request and does not keep.
"""
