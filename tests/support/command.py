"""The `clawvm` command, run in this process."""

import contextlib
import io
import json
from typing import NamedTuple
from unittest import mock

from clawvm.cli import main


class Done(NamedTuple):
    stdout: str
    stderr: str


class Command:
    def __init__(self, url, namespace="default"):
        self._options = ["--url", url, *(["--namespace", namespace] if namespace else [])]

    def __call__(self, *arguments, code=0, stdin=b""):
        out, err, status = io.StringIO(), io.StringIO(), None
        with (
            mock.patch("sys.argv", ["clawvm", *map(str, arguments), *self._options]),
            mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as exit:
                status = exit.code
        assert status == code, out.getvalue() + err.getvalue()
        return Done(out.getvalue(), err.getvalue())

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "--json", code=code).stdout)
