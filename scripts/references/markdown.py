"""The few pieces of Markdown that both references use."""

from __future__ import annotations

from collections.abc import Iterable


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def bullet(name: str, text: str | None) -> str:
    return f"- `{name}`: {one_line(text)}"


def listed(names: Iterable[str]) -> str:
    """Spell names as "`a`, `b` and `c`"."""
    *most, last = (f"`{name}`" for name in names)
    return f"{', '.join(most)} and {last}" if most else last
