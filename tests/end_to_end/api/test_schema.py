import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.histories import agent_history
from tests.support.service import token

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
# Generated ids name nothing, so a second run is aimed at data that exists.
EXISTING = """
[parameters]
"path.id" = "s"
"path.user" = "u"
"path.page" = "p"
"path.turn" = 1
"""


@pytest.mark.parametrize("existing", [False, True], ids=["any ids", "existing data"])
def test_generated_requests_get_no_server_error_and_match_the_schema(
    service, direct, tmp_path, existing
):
    options = ["--phases", "examples,fuzzing", "--max-examples", "15"]
    if existing:
        direct.erase_session("s")
        session = direct.session("s", budget=2_000)
        session.assemble(agent_history(12))
        for memory in (direct.shared, direct.user("u"), session.memory):
            memory.erase("p")
            memory.create("p", "Prefers tea.")
        (tmp_path / "schemathesis.toml").write_text(EXISTING)
        options += ["--exclude-method", "DELETE"]
    run = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {token('admin')}", "--checks", ",".join(CHECKS)),
            *("--generation-deterministic", "--suppress-health-check", "all", "--no-shrink"),
            *("--request-timeout", "60", *options),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert '"route": "/v1/users/{user}/memory/{page}/append", "status": 200' in service.log
