"""Explains how to install an optional part of the package that is missing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


def install_command(extra: str) -> str:
    return f"pip install 'clawvm[{extra}]', or in a clone, pip install \".[{extra}]\""


@contextmanager
def needs_extra(extra: str, what: str, raises: type[Exception] = ImportError) -> Iterator[None]:
    """Turn a failed import into an error that names the extra to install.

    An import also fails if a package's version is too old.
    """
    try:
        yield
    except ImportError as error:
        problem = f"{what} needs the {extra} extra ({error}). Install it: {install_command(extra)}"
        if raises is ImportError:
            raise ImportError(problem, name=error.name) from error
        raise raises(problem) from None
