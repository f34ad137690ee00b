"""The checks of the interface catch each kind of break, and let additions pass."""

import json
from typing import Annotated

import pytest
import typer
from fastapi import FastAPI, Header
from pydantic import create_model

import clawvm
from tests.compatibility.interface.compare import breaks
from tests.compatibility.interface.reports import fields
from tests.compatibility.interface.schemas import of_openapi
from tests.compatibility.interface.snapshots import names_in, of_command
from tests.compatibility.interface.stubs import stub, stub_breaks
from tests.compatibility.record_interface import record

STUB = """
class Error(Exception):
    code = 'A'
class Session:
    memory: ...
    def recall(self, query, *, limit=10, scope: 'a' | 'b' = 'a'): ...
"""


@pytest.mark.parametrize(
    ("old", "new", "is_break"),
    [
        ("limit=10", "limit=10, more=None", False),
        ("query,", "query='',", False),
        ("'b'", "'b' | 'c'", False),
        ("memory: ...", "memory: ...\n    more: ...", False),
        ("limit=10, ", "", True),
        ("query", "text", True),
        ("query,", "more=None, query='',", True),
        ("limit=10", "limit=5", True),
        ("limit=10", "limit", True),
        ("limit=10", "limit=10, more", True),
        (" | 'b'", "", True),
        ("def", "async def", True),
        ("memory", "other", True),
        ("'A'", "'B'", True),
        ("Exception", "Other", True),
        ("Session", "Other", True),
    ],
)
def test_a_python_interface_may_only_grow(old, new, is_break):
    assert bool(stub_breaks(STUB, STUB.replace(old, new))) == is_break


def test_a_stub_has_inherited_methods_fields_codes_and_choices():
    text = stub(clawvm)
    assert "def merge(" in text.partition("class AsyncMemory(")[2].partition("\nclass ")[0]
    for part in (
        "shortfall: ...",
        "code = 'BUDGET_EXCEEDED'",
        "'denied'",
        "async def assemble",
    ):
        assert part in text


def test_a_lost_flag_or_a_new_argument_fails():
    def described(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return of_command(typer.main.get_command(app))

    def first(lease: int = 30):
        pass

    def grown(lease: int = 30, more: bool = False):
        pass

    def second(queue: str):
        pass

    assert list(breaks(described(first), described(grown))) == []
    found = list(breaks(described(first), described(second), "run"))
    assert found == ["run now requires argument 1", "run > --lease is gone"]


def test_a_lost_variable_header_or_code_fails():
    before = names_in(['get("CLAWVM_HOME"); get("X-ClawVM-User"); fail(code="KEY_REUSED")'])
    assert list(breaks(before, names_in(['STATUS = {"KEY_REUSED": 409}']))) == [
        'codes lost "KEY_REUSED"',
        'variables lost "CLAWVM_HOME"',
        'headers lost "x-clawvm-user"',
    ]


def test_a_field_that_a_report_or_one_of_its_rows_loses_fails():
    before = {"ok": True, "pages": [{"page": "a", "why": ""}], "skipped": {"a.md": ""}}
    after = {"pages": [{"page": "a", "why": ""}, {"page": "b"}], "skipped": {}, "new": 1}
    found = sorted(breaks(fields([before]), fields([after])))
    assert found == ["ok is gone", "pages > each > why is gone"]


def test_a_route_may_gain_only_optional_parameters_and_fields():
    def described(endpoint, answer, **body):
        app = FastAPI()
        endpoint.__annotations__["body"] = create_model("Body", **body)
        app.post("/r", name="r", response_model=create_model("Answer", **answer))(endpoint)
        return of_openapi(app.openapi())

    def first(body, user: str = ""):
        pass

    def second(body, key: Annotated[str, Header()]):
        pass

    before = described(first, {"turn": int}, budget=(int, 1))
    more = (create_model("Options", needed=int), None)
    grown = described(first, {"turn": int, "at": float}, budget=(int | None, 1), more=more)
    assert list(breaks(before, grown)) == []
    assert set(breaks(before, described(second, {}, model=str))) >= {
        "POST /r > query user is gone",
        "POST /r now requires header key",
        "POST /r > body > application/json > object > .budget is gone",
        "POST /r > body > application/json > object now requires model",
        "POST /r > 200 > application/json > object > .turn is gone",
    }


def test_recording_refuses_to_hide_a_break(tmp_path):
    record(tmp_path, {"a.json": '{"codes": ["A"]}'})
    record(tmp_path, {"a.json": '{"codes": ["A", "B"]}'})
    with pytest.raises(SystemExit, match='codes lost "B"'):
        record(tmp_path, {"a.json": '{"codes": ["A"]}'})
    assert json.loads((tmp_path / "a.json").read_text()) == {"codes": ["A", "B"]}
