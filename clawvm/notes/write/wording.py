"""The wording around one gist, name or line.

An extract holds their counts with this wording, so a change here needs a new `stored.VERSION`.
"""

from __future__ import annotations

from clawvm.text.labels import NEWLINE, Safe, escape, join, label

CHANGED_LINE = label("[maybe changed since]")


def after_label(gist: Safe) -> Safe:
    """Words a gist as it follows its page's label."""
    return join([label(" "), gist] if gist.endswith("\n") else [label(" "), gist, NEWLINE])


def as_summary(summary: str) -> Safe:
    """Words a model's summary so that it does not pass for the page's own text."""
    return join([label("(summary by a model) "), escape(summary)])


def listed_name(name: str) -> str:
    """Words a name as it stands in a list, before another one."""
    return f" {name},"


def listed_value(value: str) -> str:
    """Words a JSON value as it stands after its key."""
    return f" {value}"
