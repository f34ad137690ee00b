"""Where an erased conversation ends. A capital is the user's message, a small letter a reply."""

import pytest

from clawvm.formats import get_format
from clawvm.formats.messages import accept_all
from clawvm.turn.ingest.erased_conversation import Marker


def messages(letters):
    given = [{"role": "user" if c.isupper() else "assistant", "content": c} for c in letters]
    return accept_all(get_format("openai"), given) if given else []


def fingerprints(letters):
    return [message.fingerprint for message in messages(letters)]


def kept(marker, live, history):
    stored = Marker.parse(str(marker))
    return history[stored.count_erased(messages(history), fingerprints(live)) :]


@pytest.mark.parametrize(
    ("erased", "live", "history", "expected"),
    [
        pytest.param("AaB", "", "AaBbX", "X", id="with the reply that was never stored"),
        pytest.param("AaB", "", "AaBXY", "XY", id="a request in two messages"),
        pytest.param("AaB", "X", "AaBbXxY", "XxY", id="the next turn"),
        pytest.param("AaB", "X", "AaBbXxYyZ", "XxYyZ", id="after turns that were not stored"),
        pytest.param("AaB", "X", "AaBbXxX", "XxX", id="a new request said twice"),
        pytest.param("AaB", "XxY", "AaBbXxZ", "XxZ", id="an edit"),
        pytest.param("AaB", "XxY", "AaBbZ", "Z", id="an edit of the first request"),
        pytest.param("AaB", "", "BbX", "X", id="a window"),
        pytest.param("AaBbCcDdEeFfG", "", "AaBbCcX", "X", id="an earlier checkpoint"),
        pytest.param("AaB", "", "AaBbB", "B", id="the last request said again"),
        pytest.param("A", "", "AaA", "A", id="the only request said again"),
        pytest.param("A", "A", "AaAxY", "AxY", id="and the turn after that"),
        pytest.param("AaB", "", "AaB", "", id="a resumed request"),
        pytest.param("AaBb", "", "AaBbc", "", id="a resumed run"),
        pytest.param("AaB", "", "A", "A", id="a new conversation that opens alike"),
        pytest.param("AaB", "A", "AaB", "AaB", id="and goes on alike"),
        pytest.param("AaB", "A", "AaBbX", "X", id="and then the erased one again"),
        pytest.param("AaB", "", "XxBbY", "XxBbY", id="another history with one message alike"),
        pytest.param("AaB", "XxBbY", "BbYyZ", "BbYyZ", id="a window on the new conversation"),
    ],
)
def test_only_the_erased_conversation_is_left_out(erased, live, history, expected):
    known = fingerprints(erased)
    marker = Marker().extended([known[at] for at in Marker.telling(range(len(known)))])
    assert kept(marker, live, history) == expected


def test_a_marker_of_unreadable_messages_leaves_out_all_that_came_before():
    marker = Marker().extended([None])
    assert kept(marker, "", "AaBbX") == "X"
    assert kept(marker, "X", "AaBbXxYyZ") == "XxYyZ"
    assert kept(marker, "", "X") == "X"


def test_a_marker_outlasts_the_next_erasure_and_stays_small():
    marker = Marker().extended(fingerprints("AaB")).extended(fingerprints("XxY"))
    assert kept(marker, "", "AaBbZ") == kept(marker, "", "AaBbXxYyZ") == "Z"
    assert len(str(marker.extended(fingerprints("CcDdEeFfGgHhIi")))) == 96
