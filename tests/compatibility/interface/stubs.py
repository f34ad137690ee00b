"""The Python interface as stubs for griffe to compare.

A stub is flat and holds the values of defaults, so code may move and constants may be renamed.
"""

import ast
import inspect
import typing
from functools import cache
from pathlib import Path

import griffe

from tests.compatibility.interface.compare import breaks

# ClawVM makes these, from private parts.
_NOT_CONSTRUCTED = {"Session", "AsyncSession", "Memory", "AsyncMemory", "Transaction", "Page"}
_PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__"}


def stub_breaks(released, current):
    """Return a line for each way in which the stub `current` breaks users of `released`."""
    old, new = _parse(released), _parse(current)
    found = [
        f"{each.obj.path}: {each.kind.value} ({each.old_value})"
        for each in griffe.find_breaking_changes(old, new)
    ]
    return found + list(breaks(_beyond_griffe(old), _beyond_griffe(new)))


def stub(module):
    """Write what a module exports as the text of a stub."""
    lines = []
    for name in sorted(module.__all__):
        value = getattr(module, name)
        lines += _class(name, value, module) if inspect.isclass(value) else [_member(name, value)]
    return "\n".join(lines) + "\n"


@cache
def _parse(source):
    return griffe.visit("stub", Path("stub.py"), source)


def _beyond_griffe(node):
    """Collect what griffe does not compare: `async`, choices, values and the names of bases."""
    if node.is_attribute:
        return {"value": str(node.value)}
    if node.is_function:
        choices = {p.name: str(p.annotation).split(" | ") for p in node.parameters if p.annotation}
        return {"is async": "async" in node.labels, "choices": choices}
    members = {name: _beyond_griffe(member) for name, member in node.members.items()}
    return members | {"is a": [str(base) for base in getattr(node, "bases", ())]}


def _class(name, cls, module):
    package = cls.__module__.partition(".")[0]
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == package]
    bases = [b.__name__ for b in cls.__mro__[1:] if b.__name__ in (*module.__all__, "Exception")]
    yield f"class {name}({', '.join(bases)}):"
    if name not in _NOT_CONSTRUCTED:
        yield f"    {_member('__init__', cls.__init__)}"
    names = {name for base in ours for name in (*vars(base), *_declared(base))}
    # A framework's hooks are its own to change.
    names -= {name for base in cls.__mro__ if base not in ours for name in dir(base)}
    for each in sorted(names):
        if each == "code" and issubclass(cls, Exception):
            yield f"    code = {cls.code!r}"
        elif not each.startswith("_") or each in _PROTOCOLS:
            yield f"    {_member(each, getattr(cls, each, None))}"


def _declared(cls):
    """Name a class's members, with its fields and what `__init__` sets."""
    return _parse(Path(inspect.getfile(cls)).read_text("utf-8"))[cls.__qualname__].members


def _member(name, value):
    if not inspect.isfunction(value) and not inspect.ismethod(value):
        return f"{name}: ..."
    keyword = "async def" if inspect.iscoroutinefunction(value) else "def"
    return f"{keyword} {name}{inspect.Signature(list(_parameters(value)))}: ..."


def _parameters(function):
    for each in inspect.signature(function).parameters.values():
        annotation = _resolved(each.annotation, function)
        if each.kind is each.VAR_KEYWORD and typing.get_origin(annotation) is typing.Unpack:
            (options,) = typing.get_args(annotation)
            for option in (typing.get_origin(options) or options).__annotations__:
                yield inspect.Parameter(option, each.KEYWORD_ONLY, default=_Source("..."))
        elif not each.name.startswith("_"):
            choices = " | ".join(map(repr, _literals(annotation)))
            yield each.replace(
                annotation=_Source(choices) if choices else each.empty,
                default=each.empty if each.default is each.empty else _default(each.default),
            )


class _Source(str):
    __repr__ = str.__str__


def _default(value):
    try:
        ast.parse(repr(value))
    except SyntaxError:  # Such as a dataclass's `<factory>`.
        return _Source("...")
    return value


def _resolved(annotation, function):
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, inspect.unwrap(function).__globals__)
    except NameError:  # It names something that is imported only for type checking.
        return None


def _literals(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [value for each in typing.get_args(annotation) for value in _literals(each)]
