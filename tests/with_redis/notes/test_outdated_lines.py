import json

import pytest

from tests.support.histories import assistant, call, result, user, words

FILE = "RATE = 5\nprice = parcel.weight * zone.rate_per_kilo\ntotal = price + the_fixed_surcharge\n"


def note_after(vm, *steps):
    history = [user("go")]
    for name, arguments, answer in steps:
        history += [assistant(None, call("a", name, **arguments)), result("a", answer)]
    history += [assistant(words(5_000)), user("next")]
    return vm.session("s", budget=4_000).assemble(history).messages[0]["content"]


READ = ("read_file", {"path": "rates.py"}, FILE)


def edit(old, new, answer="Done."):
    return "edit", {"path": "rates.py", "old": old, "new": new}, answer


@pytest.mark.parametrize(
    ("old", "new"), [("RATE = 5", "RATE = 7"), ("zone.rate_per_kilo", "zone.rate_per_gram")]
)
def test_a_short_edit_takes_the_place_of_its_line(vm, old, new):
    note = note_after(vm, READ, edit(old, new, "Updated rates.py. 0 failed checks"))
    assert f"{old}\n" not in note.split("assistant wrote")[0]
    assert f"wrote to rates.py]\n{new}\n" in note


@pytest.mark.parametrize("answer", ["Permission denied: rates.py", "Error: no match"])
def test_a_refused_edit_is_not_shown_as_made(vm, answer):
    note = note_after(vm, READ, edit("RATE = 5", "RATE = 7", answer))
    assert FILE in note
    assert "wrote to" not in note


def test_a_failed_second_read_leaves_the_first(vm):
    assert FILE in note_after(vm, READ, (*READ[:2], "Error: timed out"))


def test_an_older_result_of_a_repeated_call_is_replaced(vm):
    note = note_after(vm, ("pop", {}, "Alice"), ("pop", {}, "Bob"))
    assert "Alice" not in note
    assert "[m5 pop] Bob" in note


def test_part_of_a_json_value_never_stands_for_all_of_it(vm):
    record = {"email": "a.b12@x.example", "at": "2024-05-01T08:38:39", "bio": words(900) + " id_77"}
    note = note_after(vm, ("get_user", {}, json.dumps(record)))
    assert "a.b12@x.example" in note
    assert "2024-05-01T08:38:39" in note
    assert "bio: id_77" not in note


@pytest.mark.parametrize("command", ["sed -i s/5/7/ ./rates.py", "cd /work && rm rates.py"])
def test_lines_of_a_file_that_a_command_rewrote_are_dropped(vm, command):
    note = note_after(vm, READ, ("shell", {"command": command}, ""))
    assert "RATE = 5" not in note and "no output]" in note


@pytest.mark.parametrize(
    "later", [("shell", {"command": "make fix"}, "ok"), ("agent", {"prompt": "Tidy up."}, "ok")]
)
def test_lines_are_marked_after_a_call_whose_effect_is_unknown(vm, later):
    search = "grep", {"pattern": "RATE"}, "rates.py:1:RATE = 5"
    note = note_after(vm, READ, search, later)
    assert "[m3 read_file rates.py; maybe changed in m6]" in note
    assert "[m5 grep pattern=RATE; maybe changed in m6] rates.py:1" in note


def test_a_command_that_only_looks_marks_nothing(vm):
    note = note_after(vm, READ, ("shell", {"command": "git status && pytest -q"}, "ok"))
    assert FILE in note and "changed in" not in note


def test_a_harnesss_bookkeeping_gives_way_to_the_outcome(vm):
    answer = "Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno rule\n"
    assert "[m3 run make; failed] no rule\n" in note_after(vm, ("run", {"cmd": "make"}, answer))


def test_the_users_reason_for_refusing_an_edit_is_kept_and_the_edit_is_not(vm):
    reason = f"Leave the rate alone. {words(100)}"
    answer = f"The user doesn't want to proceed with this tool use. So the user said:\n{reason}"
    note = note_after(vm, READ, edit("RATE = 5", "RATE = 7", answer))
    assert f"[m5 edit rates.py; refused, with this reason] {reason}" in note
    assert FILE in note and "RATE = 7" not in note
