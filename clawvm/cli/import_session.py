"""`clawvm import` of a log or a transcript."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from clawvm.admin.transcript_import import default_session, import_transcript
from clawvm.cli.connection import WHOLE_SCOPE_TIMEOUT, connect
from clawvm.cli.log_view import print_unread, print_warnings
from clawvm.cli.terminal import counted, print_json, print_line
from clawvm.client.sync import Session
from clawvm.core.audit import record
from clawvm.core.errors import ConflictError
from clawvm.harnesses.transcripts import read_transcript
from clawvm.store import audit


def import_session(
    path: Path,
    kind: str | None,
    session: str | None,
    user: str | None,
    url: str | None,
    namespace: str,
    as_json: bool,
) -> None:
    transcript = read_transcript(path, kind)
    print_warnings(path, transcript.warnings)
    if session is None:
        session = default_session(transcript, path)
    with connect(url, namespace, timeout=WHOLE_SCOPE_TIMEOUT) as engine:
        target = Session(engine, engine.session(session, user=user, format=transcript.format))
        try:
            imported = import_transcript(target, transcript)
        except ConflictError as error:
            error.add_note(f"The session is {session}.")
            raise
        if imported.action != "unchanged":
            done = record("import", namespace, "session", user=user, session=session)
            engine.run(audit.add(engine.log, namespace, [done]))
    if as_json:
        source = {"session": session, "format": transcript.format, "harness": transcript.harness}
        unread = {"unknown_records": transcript.unknown, "left_out": transcript.left_out}
        print_json({**source, **asdict(imported), **unread, "warnings": transcript.warnings})
        return
    size = counted(imported.messages, "message")
    new = f", {imported.added:,} of them new" if imported.action == "extended" else ""
    print_line(f"Session {session} {imported.action}: {size}{new}, in format {transcript.format}.")
    print_unread(transcript.unknown, transcript.left_out)
