"""Starts the proxy, a worker and the agent, and stops the first two when the agent ends."""

from __future__ import annotations

import json
import logging
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn, TextIO

from clawvm.cli.connection import connect
from clawvm.cli.run.agent import Agent, end_as
from clawvm.cli.run.summary import print_summary
from clawvm.cli.terminal import print_line
from clawvm.core.errors import ClawVMError
from clawvm.core.texts import fingerprint
from clawvm.harnesses.launchers import launcher_of, package_of
from clawvm.harnesses.launching import Invocation, past_http_proxy
from clawvm.server.logs import log_as_json
from clawvm.server.private_proxy import PrivateProxy
from clawvm.store.embedded.private_server import home_folder
from clawvm.store.embedded.server_keeper import end_with_parent

_NOT_FOUND, _NOT_RUNNABLE = 127, 126  # As a shell has them.
_ANSWER_SECONDS = 30
_WORKER_STOP_SECONDS = 5


def supervise(
    command: Sequence[str], budget: int | None, url: str | None, namespace: str, remember: bool
) -> NoReturn:
    """Run the command on a proxy of its own, and end as it did."""
    name, *arguments = command
    if not (program := shutil.which(name)):
        if os.sep in name and Path(name).exists():
            _fail(f"{name!r} is not an executable file.", _NOT_RUNNABLE)
        package = package_of(name)
        advice = f" Install it: npm install -g {package}" if package else ""
        _fail(f"There is no command {name!r} to run.{advice}", _NOT_FOUND)
    agent, proxy = Agent(), PrivateProxy()
    with ExitStack() as stack:
        invocation = Invocation(
            arguments=arguments,
            variables=os.environ,
            home=Path.home(),
            folder=Path.cwd(),
            scratch=Path(stack.enter_context(TemporaryDirectory(prefix="clawvm-run-"))),
            route_to=proxy.route_to,
            ask=partial(_ask, program),
        )
        launch = launcher_of(name)(invocation)
        for path, settings in launch.files.items():
            path.write_text(json.dumps(settings))
        engine = stack.enter_context(connect(url, namespace))
        engine.run(engine.log.partitions())  # A wrong URL is our error now, not the agent's later.
        caller, log = _open_home()
        project = _project_of(caller, invocation.folder)
        config = proxy.config(url, namespace, budget, caller, launch.one_person, project, remember)
        # The terminal is the agent's.
        with redirect_stderr(log):
            log_as_json(config.redact)
        logging.getLogger().setLevel(logging.WARNING)
        stack.enter_context(_worker(url, log))
        variables = {**os.environ, **past_http_proxy(os.environ), **launch.variables}
        with proxy.serving(config):
            try:
                agent.start([name, *launch.arguments], variables)
            except OSError as error:
                _fail(f"Cannot run {name!r}: {error.strerror}.", _NOT_RUNNABLE)
            status = agent.wait()
        if launch.clean_up:
            with _only_warning():
                launch.clean_up()
        with _only_warning():
            print_summary(engine, proxy, has_url=bool(url))
            if remember and proxy.sessions:
                print_line(f"This folder is remembered as the user {project}.", stderr=True)
    end_as(status)


def _project_of(caller: str, folder: Path) -> str:
    """Name one person's work in one folder. Erasure does not reach ids, so it shows no path."""
    return f"project-{fingerprint([caller, os.fsencode(folder.resolve()).hex()])[:16]}"


@contextmanager
def _only_warning() -> Iterator[None]:
    """Keep a lost Redis, or a closed terminal, from replacing the agent's exit code."""
    with suppress(OSError):
        try:
            yield
        except ClawVMError as error:
            print_line(f"ClawVM: {error}", style="yellow", stderr=True)


def _fail(problem: str, code: int) -> NoReturn:
    print_line(f"Error: {problem}", style="red", stderr=True)
    sys.exit(code)


def _ask(program: str, arguments: Sequence[str]) -> str:
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ClawVMError(f"Cannot run {program}: {error}") from None
    return done.stdout.decode(errors="replace")


def _open_home() -> tuple[str, TextIO]:
    """Return the id that makes all of this user's runs one caller, and the log of those runs."""
    home = home_folder()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A link gets its text as it is made, so two first runs cannot disagree.
        with suppress(FileExistsError):
            (home / "caller").symlink_to(secrets.token_hex(16))
        return str((home / "caller").readlink()), (home / "run.log").open("a")
    except OSError as error:
        problem = f"Cannot write in {home}: {error.strerror}. Set CLAWVM_HOME to another folder."
        raise ClawVMError(problem) from None


@contextmanager
def _worker(url: str | None, log: TextIO) -> Iterator[None]:
    # Any OTEL_* variables are meant for the agent.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "clawvm_workers"],  # -P: import nothing from the project.
        env=variables | ({"CLAWVM_URL": url} if url else {}),
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,  # Out of the reach of Ctrl-C.
        preexec_fn=end_with_parent,
    )
    try:
        yield
    finally:
        if worker.poll():
            print_line(f"ClawVM's worker failed. See {log.name}.", stderr=True)
        worker.terminate()
        try:
            worker.wait(_WORKER_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            worker.kill()  # Its job comes back with its lease.
            worker.wait()
