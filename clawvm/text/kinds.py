"""Tells what kind of text a tool returned, which decides how it shrinks."""

from __future__ import annotations

import re
from typing import Literal

from clawvm.text.calls import CallFacts

Kind = Literal["json", "source", "diff", "search", "html", "log", "prose"]

GUTTER = re.compile(r"^ *(\d+)(?:\u2192|\t|\| ?)", re.M)

_SAMPLE_CHARS = 4_000
_DIFF = re.compile(r"^@@ -\d+(,\d+)? \+\d+", re.M)
_HIT = re.compile(r"^(?:[^\s:]+[:-]\d+[:-]|\d+[:-]|[^\s/]*/\S*$)", re.M)
_HTML = re.compile(r"\s*(<!doctype html|<html|<(head|body|div)\b)", re.I)
_PROSE_LINE_CHARS = 120


def classify(text: str, call: CallFacts | None) -> Kind:
    """Tells a result's kind from its start and its call. JSON is a guess until it is parsed."""
    sample = text[:_SAMPLE_CHARS]
    lines = sample.count("\n") + 1
    if len(GUTTER.findall(sample)) > max(2, lines * 0.6):
        return "source"
    if sample.lstrip()[:1] in ("{", "[") and text[-200:].rstrip()[-1:] in ("}", "]"):
        return "json"
    if _HTML.match(sample):
        return "html"
    if call and call.reads is not None and lines > 2:
        return "source"
    if _DIFF.search(sample):
        return "diff"
    if (call and call.searches) or len(_HIT.findall(sample)) > max(2, lines * 0.6):
        return "search"
    return "prose" if len(sample) > lines * _PROSE_LINE_CHARS or "\n## " in sample else "log"
