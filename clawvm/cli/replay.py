"""`clawvm replay`."""

from __future__ import annotations

import shlex
import uuid
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from clawvm.cli.connection import connect
from clawvm.cli.log_view import print_warnings
from clawvm.cli.options import DEFAULT_NAMESPACE, AsJson, FileFormat, Namespace, Url
from clawvm.cli.replay_folder import replay_folder
from clawvm.cli.replay_policies import compare_policies
from clawvm.cli.replay_view import print_report
from clawvm.cli.terminal import console, counted, print_json, print_line
from clawvm.core.environment import Environment
from clawvm.core.errors import InvalidInputError
from clawvm.harnesses.transcripts import check_kind, read_transcript
from clawvm.replay import runner
from clawvm.replay.report import Report, replay_and_report
from clawvm.turn.settings import DEFAULT_BUDGET

commands = typer.Typer()

_JSON = """\
With --json, a session's report has session, budget, messages, format, harness and these:

turns: each with turn, messages, tokens, cached_tokens, repack, cache_break and faults.

paged_out: the pages that the last request did not hold in full.

usage: for each strategy, its cost, tokens, cached_tokens, peak_tokens and over_budget.

facts: for identifiers, lines and messages, how many were needed, and how many of those were in the
requests of the harness and of clawvm.

compactions: each with line, turn, tokens_before, tokens_after, summary_readable and dropped. A
dropped fact has kind, text, turn, came_back and in_clawvm.

unknown_records, left_out and warnings: what was skipped in the log, and why.

A folder's report has sessions, total, skipped and failed. Each of its sessions has file in place of
session and paged_out.
"""


@commands.command(epilog=_JSON)
def replay(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="PATH",
            help="A Claude Code, Codex or pi log; a request body or list of messages for OpenAI "
            "or Anthropic; or a folder of those. With --policy, also a workload file.",
        ),
    ],
    more_policies: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help=f"Input tokens for each request. Default: a workload's own, or {DEFAULT_BUDGET}.",
        ),
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Compare policies, storing nothing. Any of: retrieval, "
            "retrieval-cache, hybrid, lru, clawvm, oracle; or all, or ablations.",
        ),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The policies' utility: tuned (default) or paper."),
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="A new session's id. Default: a fresh one.")
    ] = None,
    kind: FileFormat = None,
    url: Url = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    as_json: AsJson = False,
) -> None:
    """Fit a log, a transcript or a folder of them to a budget, without calling a model."""
    if more_policies and not policy:
        raise InvalidInputError(
            f"replay takes one file or folder; {more_policies[0]!r} is one too many."
        )
    if policy:
        # An option takes one value, so in `--policy a b` the rest arrive as arguments.
        words = [str(file), *(more_policies or ())]
        file = Path(words.pop(0 if file.is_file() else -1))
        policy += words
        if session is not None:
            raise InvalidInputError("--policy stores no session, so it takes no --session.")
        compare_policies(file, kind, policy, budget, weights or "tuned", as_json)
        return
    if weights:
        raise InvalidInputError("--weights needs --policy.")
    budget = budget or DEFAULT_BUDGET
    if file.is_dir():
        check_kind(kind)
        if session is not None:
            raise InvalidInputError("A folder's sessions are not kept, so it takes no --session.")
        with connect(url, namespace) as engine:
            replay_folder(engine, file, budget, kind, as_json)
        return
    transcript = read_transcript(file, kind)
    print_warnings(file, transcript.warnings)
    if session is None:
        session = f"replay-{uuid.uuid4().hex[:8]}"
    with connect(url, namespace) as engine:
        progress = partial(_with_progress, total=len(runner.request_ends(transcript)), file=file)
        report = replay_and_report(engine, transcript, session, budget, progress)
    if as_json:
        print_json(asdict(report))
    else:
        print_report(report)
        _print_next_steps(report, session, namespace, url)


def _with_progress(
    turns: Iterable[runner.ReplayedTurn], total: int, file: Path
) -> list[runner.ReplayedTurn]:
    print_line(f"Replaying {counted(total, 'turn')} of {file}", style="dim", stderr=True)
    stderr = console(stderr=True)
    return list(
        track(turns, "", total, console=stderr, transient=True, disable=not stderr.is_terminal)
    )


def _print_next_steps(report: Report, session: str, namespace: str, url: str | None) -> None:
    # The URL is not repeated, as it may hold a password.
    how = ", with the same --url" if url else ""
    print_line()
    print_line(f"Stored as session {session}. To look into it{how}:", style="bold")
    steps = [["pages"], ["log"]]
    if report.turns:
        repacks = [turn for turn in report.turns if turn.repack]
        steps.insert(0, ["explain", "--turn", str((repacks or report.turns)[-1].turn)])
    implied = namespace == DEFAULT_NAMESPACE == Environment.read().namespace
    shared = [] if implied else [f"--namespace={namespace}"]
    for command, *options in steps:
        if session.startswith("-"):
            arguments = [*options, *shared, "--", session]
        else:
            arguments = [session, *options, *shared]
        print_line(f"  {shlex.join(['clawvm', command, *arguments])}")
    print_line("Or open it in the inspector:", style="bold")
    named = [f"--open={session}"] if session.startswith("-") else ["--open", session]
    print_line(f"  {shlex.join(['clawvm', 'serve', *named, *shared])}")
