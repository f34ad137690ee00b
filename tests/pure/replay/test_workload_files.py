"""Reading and writing workload files."""

import pytest

from clawvm import InvalidInputError
from clawvm.replay.policies import generators
from clawvm.replay.policies.files import read_workload, workload_text

HEADER = '{"workload": "w"}'
PAGE = '{"page": "a", "type": "evidence", "tokens": {"pointer": 1, "full": 9}}'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "load.jsonl"


@pytest.mark.parametrize("generate", [*generators.FAMILIES, *generators.ADVERSARIAL])
def test_a_saved_workload_reads_back_even_from_windows(file, generate):
    file.write_text(workload_text(generate(0)), "utf-16", newline="\r\n")
    assert read_workload(file) == generate(0)


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ([f"[{HEADER}, {PAGE}]"], "line 1: a workload is JSON Lines"),
        ([PAGE], "line 1: workload: missing"),
        (['{"workload": "w", "budget": 0}'], "line 1: budget: "),
        ([HEADER, PAGE], "line 2: the workload has no turns"),
        ([HEADER, "[]"], "line 2: expected an object"),
        ([HEADER, "", PAGE.replace("evidence", "fact")], "line 3: type: "),
        ([HEADER, PAGE.replace("9", '"9"')], "line 2: tokens.full: "),
        ([HEADER, PAGE.replace("9", "0")], 'line 2: tokens: "pointer" is larger'),
        ([HEADER, PAGE.replace("full", "compressed")], "line 2: tokens: needs"),
        ([HEADER, PAGE.replace("}}", '}, "floor": "structured"}')], "line 2: floor: "),
        ([HEADER, PAGE, PAGE], "line 3: page: "),
        ([HEADER, PAGE, '{"demands": {}}'], "line 3: demands: unknown field"),
        ([HEADER, PAGE, '{"demand": {"a": "all"}}'], "line 3: demand.a: "),
        ([HEADER, PAGE, '{"repeat": ["b"]}'], "line 3: repeat: no page"),
        ([HEADER, PAGE, '{"write": ["a"]}', '{"new": ["a"]}'], "line 3: write: .* before"),
        ([HEADER, PAGE, '{"new": ["a"]}', '{"new": ["a"]}'], "line 4: new: .* already"),
        ([HEADER, PAGE.replace("}}", '}, "session": "s"}'), '{"new": ["a"]}'], "line 3: new: "),
    ],
)
def test_an_error_names_the_line_and_field(file, lines, error):
    file.write_text("\n".join(lines))
    with pytest.raises(InvalidInputError, match=f"load.jsonl, {error}"):
        read_workload(file)
