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
    assert f"{old}\n" not in note.split("assistant wrote")[0].split("mentions")[0]
    assert f"wrote to rates.py]\n{new}\n" in note


@pytest.mark.parametrize("answer", ["Permission denied: rates.py", "Error: no match"])
def test_a_refused_edit_is_not_shown_as_made(vm, answer):
    note = note_after(vm, READ, edit("RATE = 5", "RATE = 7", answer))
    assert FILE in note
    assert "wrote to" not in note


def test_a_failed_second_read_leaves_the_first(vm):
    assert FILE in note_after(vm, READ, (*READ[:2], "Error: timed out"))


def test_an_older_result_of_a_repeated_call_is_marked(vm):
    note = note_after(vm, ("pop", {}, "Alice"), ("pop", {}, "Bob"))
    assert "[m3 pop; run again in m5] Alice" in note
    assert "[m5 pop] Bob" in note


def test_part_of_a_json_value_never_stands_for_all_of_it(vm):
    record = {"email": "a.b12@x.example", "at": "2024-05-01T08:38:39", "bio": words(900) + " id_77"}
    note = note_after(vm, ("get_user", {}, json.dumps(record)))
    assert "a.b12@x.example" in note
    assert "2024-05-01T08:38:39" in note
    assert "bio mentions: id_77" in note
