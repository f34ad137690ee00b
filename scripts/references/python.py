"""Makes docs/reference.md from the docstrings of what `clawvm` exports."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import griffe

import clawvm
from clawvm.core.environment import Environment
from clawvm.engine.meaning.settings import EmbeddingVariables
from clawvm.integrations._binding import SessionOptions
from scripts.references.limits import limits
from scripts.references.markdown import bullet, listed, one_line

_FIRST = ("ClawVM", "AsyncClawVM", "Session", "Memory", "Transaction", "Prompt")
_TWINS = ("AsyncSession", "AsyncMemory")
_PACKAGE = Path(clawvm.__file__).parent

_EXAMPLE = """```python
from clawvm import ClawVM

session = ClawVM().session("chat-1", budget=8_000)
prompt = session.assemble([{"role": "user", "content": "Hello."}])
```"""


def blocks() -> Iterator[str]:
    names = [*_FIRST, *(name for name in clawvm.__all__ if name not in (*_FIRST, *_TWINS))]
    exported = [getattr(clawvm, name) for name in names]
    errors = [each for each in exported if inspect.isclass(each) and issubclass(each, Exception)]
    yield "# Python reference"
    yield _EXAMPLE
    yield (
        "The public interface is what `clawvm` exports, and the adapters. You construct only the "
        "clients, `ToolPolicy` and errors. [Concepts](concepts.md) explains the terms."
    )
    shown: set[type] = set()
    for each in exported:
        if each not in errors:
            yield from _exported(each, shown)
    yield "## Errors"
    for error in sorted(errors, key=lambda each: [base.__name__ for base in each.__mro__[::-1]]):
        yield from _error(error)
    yield from _adapters()
    yield from _environment()
    yield "## Limits"
    yield "\n".join(f"- {limit}" for limit in limits())


@cache
def _module(path: Path) -> griffe.Module:
    """Read one file without importing it, as an adapter would import its whole framework."""
    return griffe.visit(path.stem, path, path.read_text("utf-8"))


def _source(thing: Any) -> Any:
    return _module(Path(inspect.getfile(thing)))[thing.__name__]


def _exported(thing: Any, shown: set[type]) -> Iterator[str]:
    """Describe a function, or a class with the members that no earlier class has shown."""
    source = _source(thing)
    yield f"## {thing.__name__}"
    if not inspect.isclass(thing):
        yield from _function(source)
        return
    yield _text(source)
    if thing is clawvm.AsyncClawVM:
        return
    bases = [c for c in thing.__mro__[::-1] if c.__module__.startswith("clawvm") and c not in shown]
    shown.update(bases)
    members = [member for base in bases for member in _source(base).members.values()]
    public = [each for each in members if not each.name.startswith("_")]
    yield from _fields([each for each in public if each.is_attribute])
    for each in members:
        if each.name == "__init__" and each.docstring:
            yield from _function(each, thing.__name__)
    for each in public:
        if each.is_function:
            yield from _function(each)


def _text(source: Any) -> str:
    sections = source.docstring.parse("google", warnings=False) if source.docstring else ()
    return " ".join(one_line(each.value) for each in sections if each.kind.value == "text")


def _function(source: griffe.Function, name: str | None = None) -> Iterator[str]:
    assert source.docstring, f"{source.path} needs a docstring."
    sections = source.docstring.parse("google", warnings=False)
    documented = {
        parameter.name: parameter.description
        for section in sections
        if section.kind.value == "parameters"
        for parameter in section.value
    }
    parameters = _parameters(source)
    signature = _signature(source, keywords=not documented)
    yield f"**`{name or source.name}({signature})`**: {_text(source)}"
    if documented:
        yield "\n".join(bullet(_spelled(source, p), documented[p.name]) for p in parameters)


def _parameters(source: griffe.Function) -> list[griffe.Parameter]:
    return [each for each in source.parameters if each.name != "self"]


def _signature(source: griffe.Function, *, keywords: bool = True) -> str:
    spelled: list[str] = []
    for each in _parameters(source):
        if each.kind is griffe.ParameterKind.keyword_only and "*" not in spelled:
            spelled.append("*")
            if not keywords:
                return ", ".join([*spelled, "..."])
        spelled.append(_spelled(source, each))
    return ", ".join(spelled)


def _spelled(source: griffe.Function, parameter: griffe.Parameter) -> str:
    default = parameter.default
    if parameter.kind is griffe.ParameterKind.var_keyword:
        return f"**{parameter.name}"
    if isinstance(default, griffe.ExprName):  # A constant, whose value says more than its name.
        module, _, constant = source.module[default.name].target_path.rpartition(".")
        default = repr(getattr(import_module(module), constant))
    return parameter.name if default is None else f"{parameter.name}={default}"


def _fields(fields: list[griffe.Attribute]) -> Iterator[str]:
    if plain := [each.name for each in fields if not each.docstring]:
        yield f"It has {listed(plain)}{', and these:' if len(plain) < len(fields) else '.'}"
    yield "\n".join(bullet(each.name, _text(each)) for each in fields if each.docstring)


def _error(error: Any) -> Iterator[str]:
    source, base = _source(error), error.__base__
    kind_of = "" if base in (Exception, clawvm.ClawVMError) else f"({base.__name__})"
    yield f"**`{error.__name__}{kind_of}`**: {_text(source)}"
    fields = (each for each in source.members.values() if each.is_attribute and each.docstring)
    yield "\n".join(bullet(each.name, _text(each)) for each in fields)


def _adapters() -> Iterator[str]:
    found = {
        f"clawvm.integrations.{path.stem}.{name}": source
        for path in sorted((_PACKAGE / "integrations").glob("[a-z]*.py"))
        for name, source in _module(path).members.items()
        if name.startswith("ClawVM") and not source.is_alias
    }
    (signature,) = {_signature(source["__init__"]) for source in found.values()}
    passed_on = (name for name in SessionOptions.__annotations__ if name != "on_outage")
    yield "## Adapters"
    yield (
        f"{listed(found)} take `({signature})`. `session` and `user` are ids, or functions of the "
        f"run's context. The options are `session`'s {listed(passed_on)}, and `on_outage`, which "
        'is "fail" or "continue". See [Frameworks](frameworks.md).'
    )


def _environment() -> Iterator[str]:
    source = _source(Environment)
    yield "## Environment"
    yield _text(source)
    fields = Environment.model_fields.items()
    yield "\n".join(bullet(str(field.alias), _text(source[name])) for name, field in fields)
    embedding = (
        f"{field.alias}={field.default}" if field.default else str(field.alias)
        for field in EmbeddingVariables.model_fields.values()
    )
    yield f"[Search by meaning](remembering.md) reads {listed(embedding)}."
