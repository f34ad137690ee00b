"""A user's export withholds other people's words, and says so."""

import json

import pytest

from clawvm import InvalidInputError
from tests.support.histories import assistant, call, read_page, result, system, user
from tests.support.memory import model_calls, model_writes

SECRET = "bob's phone is BOBTEL"


def named(name, text):
    return user(text) | {"name": name}


def writes(session, **arguments):
    session.append(model_calls(session, "memory_write", **arguments))


@pytest.fixture
def exported(clawvm, vm):
    """Export Ann's data, and check that neither form tells of Bob."""

    def exported():
        export = vm.export_user("ann")
        for form in (json.dumps(export), clawvm("export", "--user", "ann").stdout):
            assert "bob" not in form.casefold()
        return export

    return exported


def texts_in(export):
    return [message["text"] for session in export["sessions"] for message in session["messages"]]


@pytest.mark.parametrize("mine", [user("Mine."), named("Ann", "Mine.")])
def test_another_speaker_is_left_out_with_the_replies(vm, exported, mine):
    aside = named("clawvm-aside", "Go on.")
    said = [mine, aside, assistant("To Ann."), named("bob", SECRET), aside, assistant(SECRET)]
    vm.session("room", user="ann").append(said)
    assert texts_in(export := exported()) == ["Mine.", "Go on.", "To Ann."]
    assert export["sessions"][0]["messages_withheld"] == 3


def test_a_reply_to_several_speakers_is_left_out(vm, exported):
    said = [named("bob", SECRET), user("Mine."), assistant(SECRET), user("More."), assistant("Ok.")]
    vm.session("room", user="ann").append(said)
    assert texts_in(exported()) == ["Mine.", "More.", "Ok."]


def test_a_second_reply_and_instructions_for_another_speaker_are_left_out(vm, exported):
    room, start = vm.session("room", user="ann"), [user("Hi."), assistant("Hi."), named("bob", "?")]
    room.assemble([system(SECRET), *start])
    room.assemble([system(), *start, assistant("One."), user("Mine."), assistant("Ok."), user("A")])
    room.assemble([system(), *start, assistant(SECRET), user("B")])
    assert texts_in(exported()) == ["Hi.", "Hi.", "Mine.", "Ok.", "A", "B"]


def test_an_operator_is_told_how_to_name_the_person(clawvm, vm):
    said = [named("Ann", "One."), assistant("Ok."), named("Ann_Lee", "Two."), named("bob", SECRET)]
    vm.session("room", user="u-42").append(said)
    done = clawvm("export", "--user", "u-42")
    assert "4 messages" in done.stdout and "4 messages" in done.stderr
    assert "--speaker" in done.stderr and "'Ann_Lee'" in done.stderr
    export = clawvm.json("export", "--user", "u-42", "--speaker", "ann", "--speaker", "Ann_Lee")
    assert texts_in(export) == ["One.", "Ok.", "Two."]
    assert export == vm.export_user("u-42", speakers=["Ann", "Ann_Lee"])
    clawvm("export", "--speaker", "Ann", code=2)
    with pytest.raises(InvalidInputError, match="list of names"):
        vm.export_user("u-42", speakers="Ann")


@pytest.mark.parametrize("scope", ["session", "user", "shared"])
def test_what_was_written_for_another_speaker_is_left_out(clawvm, vm, exported, scope):
    room = vm.session("room", user="ann", shared_writes=True)
    room.append([named("bob", SECRET)])
    writes(room, page="notes", scope=scope, content=SECRET)
    model_writes(room, page="about-bob", scope=scope, content="Tall.")
    model_writes(room, page="about-bob", scope=scope, op="replace", version=9, content="Short.")
    room.append([assistant("Saved."), user("I like tea.")])
    writes(room, page="notes", scope=scope, content="Likes tea.")
    writes(room, page="notes", scope=scope, op="replace", version=2, content=f"{SECRET}\nGin.")
    with room.stage("user") as stage:
        stage.append("later", SECRET)
    export = exported()
    pages = export["memory"] + export["sessions"][0]["memory"]
    versions = export["shared_writes"] + [each for page in pages for each in page["versions"]]
    assert [each["written"] for each in versions] == ["Likes tea.", "Gin."]
    assert export["writes_withheld"] == 3
    assert f"'{scope}:notes'" in clawvm("export", "--user", "ann").stderr


def test_another_speakers_words_do_not_come_out_through_other_sessions(vm, exported):
    room = vm.session("room", user="ann", remember=True)
    room.assemble([named("bob", SECRET)])
    writes(room, page="notes", content=SECRET)
    for name, parent in [("room/helper", "room"), ("room/helper/inner", "room/helper")]:
        vm.engine.run(vm.engine.session(name, parent=parent).append([user(SECRET)], None))
    alone = vm.session("alone", user="ann", remember=True)
    alone.assemble([user("Mine.")])
    for read in (read_page(alone, "user:notes"), model_calls(alone, "memory_read", query="phone")):
        assert "BOBTEL" in read[1]["content"]
        alone.append(read)
    assert exported()["sessions_withheld"] == 2


@pytest.mark.parametrize(
    ("before", "op", "content", "added"),
    [
        (SECRET, "replace", f"{SECRET}\nann: 777", "ann: 777"),
        (f"{SECRET}.", "replace", f"- {SECRET}. Ann has 777.", "Ann has 777."),
        (SECRET, "append", f"{SECRET}\nann: 777", "ann: 777"),
        ({"bob": 5}, "replace", '{"bob": 5, "ann": 7}', {"ann": 7}),
        ({"all": ["bob"]}, "merge", '{"all": ["bob", "ann"]}', {"all": ["ann"]}),
        (SECRET, "replace", "Call BOBTEL for Robert, and 777 for Ann.", None),
    ],
)
def test_a_shared_page_gives_only_what_the_user_added(vm, exported, before, op, content, added):
    vm.shared.create("team", before)
    session = vm.session("s", user="ann", shared_writes=True)
    session.append([user("Add me.")])
    writes(session, page="shared:team", op=op, version=9, content=content)
    writes(session, page="team", scope="shared", op=op, version=1, content=content)
    session.append(read_page(session, "m4"))
    export = exported()
    assert [each["written"] for each in export["shared_writes"]] == ([added] if added else [])
    assert export["writes_withheld"] == (added is None)


def test_a_shared_page_that_is_all_the_users_is_whole(vm, exported):
    session = vm.session("s", user="ann", shared_writes=True)
    session.append([user("Add me.")])
    writes(session, page="shared:mine", content="Tea.")
    writes(session, page="shared:mine", op="replace", version=1, content="Gin.")
    assert [each["written"] for each in exported()["shared_writes"]] == ["Tea.", "Gin."]


def test_a_shared_write_from_an_earlier_session_of_that_id_is_left_out(vm, exported):
    earlier = vm.session("s", user="bob", shared_writes=True)
    model_writes(earlier, page="shared:team", content=SECRET)
    vm.erase_session("s")
    vm.session("s", user="ann").append([user("Hi.")])
    assert exported()["writes_withheld"] == 1


def test_shared_text_is_left_out_of_stages_and_of_reads_that_came_as_text(vm, exported):
    vm.shared.create("team", SECRET)
    session = vm.session("s", user="ann", shared_writes=True)
    read = assistant(None, call("c", "mcp__clawvm__memory_read", page="shared:team"))
    session.append(
        [user("Hi."), read, result("c", read_page(session, "shared:team")[1]["content"])]
    )
    with session.stage("shared") as stage:
        stage.replace("team", f"{SECRET}\nann: 777", version=1)
    exported()


def test_a_call_in_anthropics_format_loses_the_shared_text(vm, exported):
    vm.shared.create("team", SECRET)
    session = vm.session("s", user="ann", shared_writes=True, format="anthropic")
    given = {"page": "shared:team", "op": "replace", "version": 1, "content": f"{SECRET}\nann: 777"}
    reply = assistant([{"type": "tool_use", "id": "c", "name": "memory_write", "input": given}])
    session.append([user("Add me.")])
    session.append([reply, *session.handle_tool_calls(reply)])
    assert "ann: 777" in texts_in(exported())[1]
