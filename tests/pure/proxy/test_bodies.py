"""A proxied body is parsed exactly as the standard library would, whichever parser does it."""

import json

import pytest

from clawvm import InvalidInputError
from clawvm.proxy.request import parse_body
from clawvm.proxy.wire import encode


@pytest.mark.parametrize(
    "value",
    [
        *(str(sign * 2**bits + step) for sign in (1, -1) for bits in (63, 64) for step in (-1, 1)),
        "1" + "0" * 400,
        "-0",
        "-0.0",
        "1e2",
        "0.1",
        "5e-324",
        "1e-999",
        "1.7976931348623157e308",
        r'"\ud800 \ud83d\ude00 \u0000"',
        '{"z": 1, "a": 2, "z": 3}',
    ],
)
def test_every_value_and_the_order_of_keys_survive(value):
    raw = f'{{"z": {value}, "a": []}}'.encode()
    assert repr(parse_body(raw)) == repr(json.loads(raw))
    assert repr(json.loads(encode(parse_body(raw)))) == repr(json.loads(raw))


@pytest.mark.parametrize("value", [b"NaN", b"-Infinity", b"1e999", b'"\xff"', b"[1,]"])
def test_what_is_not_json_is_refused(value):
    with pytest.raises(InvalidInputError, match="not valid JSON"):
        parse_body(b'{"a": %b}' % value)
