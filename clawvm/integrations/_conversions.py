"""Converting a framework's message once, and again only if it was edited in place."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import NoneType
from typing import Any, Generic, TypeVar
from uuid import UUID

from pydantic import BaseModel

from clawvm.integrations._entries import ChatEntry

M = TypeVar("M")

_IMMUTABLE = (
    str,
    int,
    float,
    NoneType,
    bytes,
    date,
    time,
    timedelta,
    Decimal,
    Enum,
    PurePath,
    UUID,
)


class _Snapshot:
    """Each container in a message, beside a shallow copy of it.

    The copies share their items with the originals, so comparing them reads no text.
    """

    def __init__(self, message: Any) -> None:
        self._objects: list[Any] = []
        self._containers: list[Any] = []
        self.complete = self._collect(message)
        self._copies = [each.copy() for each in self._current(message)] if self.complete else []

    def matches(self, message: Any) -> bool:
        try:
            return self.complete and self._current(message) == self._copies
        except (ValueError, RuntimeError):  # A new value, such as an array, has no plain equality.
            return False

    def _current(self, message: Any) -> list[Any]:
        return [vars(message), *map(vars, self._objects), *self._containers]

    def _collect(self, message: Any) -> bool:
        """Copy the containers in a value. Return False if something in it could change unseen."""
        waiting, seen = _attributes(message), set()
        while waiting:
            value = waiting.pop()
            if isinstance(value, _IMMUTABLE) or id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, tuple | frozenset):
                waiting += value
            elif isinstance(value, dict | list | set):
                self._containers.append(value)
                waiting += value.values() if isinstance(value, dict) else value
            elif _is_record(value) and value is not message:
                self._objects.append(value)
                waiting += _attributes(value)
            else:
                self._objects, self._containers = [], []
                return False
        return True


@dataclass(frozen=True, slots=True)
class _Known:
    message: weakref.ref[Any]
    snapshot: _Snapshot | None = None
    entries: Sequence[ChatEntry] = ()


class Conversions(Generic[M]):
    """Remembers a message's entries while the framework keeps it, so they must not keep it."""

    def __init__(self, convert: Callable[[M], Sequence[ChatEntry]]) -> None:
        self._convert = convert
        self._known: dict[int, _Known] = {}

    def entries(self, messages: Iterable[M]) -> list[ChatEntry]:
        entries: list[ChatEntry] = []
        for message in messages:
            known = self._known.get(id(message))
            if known and known.snapshot and known.snapshot.matches(message):
                entries += known.entries
            else:
                entries += self._converted(message, known)
        return entries

    def _converted(self, message: M, known: _Known | None) -> Sequence[ChatEntry]:
        key = id(message)
        if known is None:
            # No snapshot yet: a history that is loaded anew for each call would never use it.
            self._known[key] = _Known(weakref.ref(message, lambda _: self._known.pop(key, None)))
            return self._convert(message)
        snapshot, entries = _Snapshot(message), self._convert(message)
        self._known[key] = _Known(known.message, snapshot, entries if snapshot.complete else ())
        return entries


def _is_record(value: Any) -> bool:
    """Tell whether every change to an object shows in its attributes or their containers."""
    if isinstance(value, BaseModel):
        # A validated assignment replaces the whole dict of extra fields.
        return value.model_extra is None or not value.model_config.get("validate_assignment")
    plain = is_dataclass(value) and not isinstance(value, type)
    return plain and hasattr(value, "__dict__") and not getattr(value, "__slots__", ())


def _attributes(record: Any) -> list[Any]:
    values = list(vars(record).values())
    if isinstance(record, BaseModel):
        values += [record.__pydantic_extra__, record.__pydantic_private__]
    return values
