"""A message is converted again only if it has changed."""

import gc
import weakref
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from clawvm.integrations._conversions import Conversions
from clawvm.integrations._entries import ChatEntry, EntryPart


@dataclass
class Message:
    content: object


class Order(BaseModel, validate_assignment=True):
    total: int


class OpenOrder(Order, extra="allow"):
    pass


class Incomparable:
    def __eq__(self, other):
        raise ValueError("The truth value of an array is ambiguous.")


def settled(message):
    conversions = Conversions(lambda each: [ChatEntry("user", [EntryPart("text", repr(each))])])
    conversions.entries([message])
    return conversions, conversions.entries([message])[0]


def test_an_unchanged_message_is_not_converted_again():
    message = Message([{"orders": (Order(total=1), b"raw")}, Message(None)])
    conversions, entry = settled(message)
    assert conversions.entries([message])[0] is entry


@pytest.mark.parametrize(
    ("content", "edit"),
    [
        ("old", lambda message: setattr(message, "content", "new")),
        ("old", lambda message: setattr(message, "content", Incomparable())),
        ([{"tags": ([],)}], lambda message: message.content[0]["tags"][0].append("new")),
        ([Message("old")], lambda message: setattr(message.content[0], "content", "new")),
        (Order(total=1), lambda message: setattr(message.content, "total", 2)),
        (OpenOrder(total=1, note="old"), lambda message: setattr(message.content, "note", "new")),
        (bytearray(b"old"), lambda message: message.content.reverse()),
    ],
    ids=["field", "incomparable", "nested", "part", "model", "extra field", "unknown type"],
)
def test_an_edit_in_place_is_noticed(content, edit):
    message = Message(content)
    conversions, entry = settled(message)
    edit(message)
    assert conversions.entries([message])[0].text == repr(message) != entry.text


@pytest.mark.parametrize("holds_itself", [False, True])
def test_nothing_outlives_its_message(holds_itself):
    message = Message([])
    message.content += [message] * holds_itself
    _conversions, entry = settled(message)
    left = [weakref.ref(message), weakref.ref(entry)]
    del message, entry
    gc.collect()
    assert [each() for each in left] == [None, None]
