"""Facts about exported classes and functions."""

import ast
import dataclasses
import inspect
import sys
import textwrap
import typing

# ClawVM makes these, from private parts.
_NOT_CONSTRUCTED = {"Session", "AsyncSession", "Memory", "AsyncMemory", "Transaction", "Page"}
_PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__"}


def of_module(module):
    for name in module.__all__:
        value, path = getattr(module, name), f"python {module.__name__}.{name}"
        if inspect.isclass(value):
            yield from _of_class(path, value)
        elif callable(value):
            yield from _of_function(path, value)
        else:
            yield path, "exists"


def _of_class(path, cls):
    ours = [base for base in cls.__mro__ if _package(base) == _package(cls)]
    exported = getattr(sys.modules[_package(cls)], "__all__", ())
    for base in cls.__mro__:
        if base is cls or base is Exception or base.__name__ in exported:
            yield path, f"is a {base.__name__}"
    if cls.__name__ not in _NOT_CONSTRUCTED:
        yield from _of_function(f"{path}()", cls.__init__)
    names = {name for base in ours for name in (*vars(base), *_set_on_self(base))}
    fields = {f.name for f in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    # A framework's hooks are its own to change.
    theirs = {name for base in cls.__mro__ if base not in ours for name in dir(base)}
    for name in (names | fields) - theirs:
        if not name.startswith("_") or name in _PROTOCOLS:
            yield path, f"has {name}"
            if name not in fields and inspect.isroutine(member := getattr(cls, name, None)):
                yield from _of_function(f"{path}.{name}", member)
    if issubclass(cls, Exception):
        yield path, f"has the code {cls.code}"


def _of_function(path, function):
    if not inspect.isroutine(function) or not hasattr(function, "__code__"):
        return
    yield path, "is async" if inspect.iscoroutinefunction(function) else "is a plain call"
    parameters = inspect.signature(function).parameters.values()
    for position, each in enumerate((p for p in parameters if p.name != "self"), 1):
        if each.name.startswith("_"):
            continue
        annotation = _resolved(each.annotation, function)
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield path, f"takes {each.kind.description} arguments"
            for options in typing.get_args(annotation):
                yield from ((path, f"takes {n}") for n in getattr(options, "__annotations__", ()))
            continue
        if each.kind != each.POSITIONAL_ONLY:
            yield path, f"takes {each.name}"
        if each.kind != each.KEYWORD_ONLY:
            yield path, f"takes {each.name} at position {position}"
        if each.default is each.empty:
            yield path, f"requires {each.name}"
        else:
            yield path, f"{each.name} defaults to {each.default!r}"
        yield from ((path, f"{each.name} may be {value!r}") for value in _literals(annotation))


def _package(cls):
    return cls.__module__.partition(".")[0]


def _set_on_self(cls):
    if dataclasses.is_dataclass(cls) or "__init__" not in vars(cls):
        return
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls.__init__)))):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                yield node.attr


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
