"""The base of all events. A field at its default is not written, so no default can change."""

from __future__ import annotations

from dataclasses import Field
from typing import Any, ClassVar


class Event:
    """A dataclass that pydantic checks when it is read.

    Most are checked when they are made too. Those of a usual turn or write are not, as that took a
    tenth of its time, and nothing in them comes unchecked from a caller.
    """

    __slots__ = ()
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    name: ClassVar[str]
    optional: ClassVar[bool] = False
    """A release that does not know this event may pass over it."""
