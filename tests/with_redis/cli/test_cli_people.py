"""Listing users, exporting one, and erasing what is not there."""

import asyncio
import json

import pytest

from clawvm import AsyncClawVM, ClawVM, ConflictError, InvalidInputError
from tests.support.archives import own_server, store  # noqa: F401
from tests.support.histories import assistant, image, read_page, system, user
from tests.support.memory import model_writes

ODD = "a:b*[c] é/%41"


def texts_of(session):
    return [(message["text"], message["state"]) for message in session["messages"]]


def test_users_and_their_sessions_are_listed(clawvm, vm, redis_url, namespace):
    for name, owner in [("a", ODD), ("b", ODD), ("c", None), ("d", "guest")]:
        vm.session(name, user=owner).append([user("Hi.")])
    vm.user("quiet").create("p", "Tea.")
    vm.claim_session("d", user="zoe", guest="guest")
    listed = [(row["user"], row["sessions"], row["memory"]) for row in clawvm.json("users")]
    assert listed == [(ODD, 2, False), ("quiet", 0, True), ("zoe", 1, False)]
    assert {row["session"] for row in clawvm.json("sessions", "--user", ODD)} == {"a", "b"}
    assert "quiet" in clawvm("users").stdout
    assert "no sessions of user 'quiet'" in clawvm("sessions", "--user", "quiet").stdout

    async def read():
        async with AsyncClawVM(redis_url, namespace) as aio:
            return await aio.users(), await aio.sessions(user="zoe"), await aio.export_user("zoe")

    assert asyncio.run(read()) == (vm.users(), vm.sessions(user="zoe"), vm.export_user("zoe"))


def test_listing_and_exporting_leave_a_session_in_the_archive(store):  # noqa: F811
    store.vm.session("old", user="ann").append([user("Long ago.")])
    store.archive()
    assert store.clawvm.json("users")[0]["sessions"] == 1
    assert store.clawvm.json("sessions", "--user", "ann")[0]["archived"]
    assert "Long ago." in store.clawvm("export", "--user", "ann").stdout
    assert store.archived() == {"old"}


def test_an_export_has_everything_of_one_user_and_nothing_of_others(
    clawvm, vm, redis_url, namespace, tmp_path
):
    with ClawVM(redis_url, namespace, actor="oidc:bob") as bobs:
        bobs.shared.create("board", "Posted by bob.")
        bobs.user("bob").create("p", "bob likes gin")
        bobs.session("bobs", user="bob").append([user("I am bob.")])
        bobs.user("ann").create("drinks", "Tea.", structured="tea!")
    vm.user("ann").replace("drinks", "Coffee.", version=1)
    vm.user("ann").create("gone", "quokkaword")
    vm.user("ann").erase("gone")
    vm.session("chat", user="guest-77").assemble([system("Be kind."), user("First try.")])
    vm.session("chat", user="guest-77").memory.create("plan", "Refund.")
    vm.claim_session("chat", user="ann", guest="guest-77")
    chat = vm.session("chat", user="ann", shared_writes=True)
    chat.assemble([system("Be brief."), user("Second try.")])
    chat.reset()
    chat.append([user([image()])])
    for page in ("shared:board", "user:drinks"):
        chat.append(read_page(chat, page, call_id=page))
    model_writes(chat, page="board", scope="shared", content="From my chat.")
    with chat.stage("user") as stage:
        stage.append("later", "Milk.")
    for name, owner in [("chat/helper", None), ("chat/other", "bob")]:
        helper = vm.engine.session(name, user=owner, parent="chat")
        vm.engine.run(helper.append([user(f"Task for {owner}.")], None))

    export = clawvm.json("export", "--user", "ann")
    assert export == vm.export_user("ann")
    main, helper = export["sessions"]
    assert texts_of(main)[:2] == [("First try.", "hidden"), ("Second try.", "hidden")]
    assert "Coffee." in main["messages"][-1]["text"]
    assert main["messages"][2]["original"] == user([image()])
    assert helper["parent"] == "chat"
    changed = {change["page"] for record in export["audit"] for change in record["pages"]}
    assert changed >= {"drinks", "gone", "plan"}
    clawvm("export", tmp_path / "ann.md", "--user", "ann")
    for form in (json.dumps(export), (tmp_path / "ann.md").read_text("utf-8")):
        for theirs in ("Tea.", "tea!", "Be kind.", "Refund.", "Milk.", "From my chat.", "claim"):
            assert theirs in form
        for other in ("bob", "guest-77", "quokkaword"):
            assert other not in form.replace(image()["image_url"]["url"], "")


def test_an_export_has_abandoned_messages_and_keeps_text_as_text(clawvm, vm):
    session = vm.session("s", user="ann")
    session.assemble([user("```\n# Heading\x1b[2J")])
    session.assemble([user("Edited.")])
    assert [state for _, state in texts_of(vm.export_user("ann")["sessions"][0])] == [
        "abandoned",
        "current",
    ]
    assert "````text\n```\n# Heading\\x1b[2J\n````" in clawvm("export", "--user", "ann").stdout


def test_an_export_has_each_refused_write_once(clawvm, vm):
    vm.user("dan").create("n", "x")
    with pytest.raises(ConflictError):
        vm.user("dan").replace("n", "y", version=7)
    session = vm.session("s", user="dan")
    with session.stage("user") as stage:
        stage.replace("late", "y", version=7)
    session.close()
    export = vm.export_user("dan")
    assert [(each["page"], each["code"]) for each in export["rejected"]] == [
        ("n", "VERSION_CONFLICT")
    ]
    assert [each["page"] for each in export["sessions"][0]["rejected"]] == ["late"]
    assert "replace `n` in the user memory" in clawvm("export", "--user", "dan").stdout


def test_the_readable_export_has_the_models_thinking(clawvm, vm):
    thought = {"type": "thinking", "thinking": "Signed musing.", "signature": "s"}
    reply = assistant([thought, {"type": "text", "text": "Yes."}])
    vm.session("a", user="ann", format="anthropic").append([user("Well?"), reply])
    reply = assistant("Yes.") | {"reasoning_content": "Plain musing."}
    vm.session("b", user="ann").append([user("Well?"), reply])
    done = clawvm("export", "--user", "ann")
    assert "Signed musing." in done.stdout and "Plain musing." in done.stdout
    assert not done.stderr


def test_exporting_nobody_is_an_error_and_writes_no_file(clawvm, vm, tmp_path):
    done = clawvm("export", tmp_path / "x.md", "--user", "nobody", code=2)
    assert "Nothing is stored about user 'nobody'" in done.stderr
    assert not list(tmp_path.iterdir())
    with pytest.raises(InvalidInputError, match="non-empty"):
        vm.export_user("")


def test_erasing_what_is_not_there_says_so_and_makes_nothing_exist(clawvm, vm):
    vm.session("s").append([user("Hi.")])
    for command, says in [
        ("page p", "the shared scope has no page 'p'"),
        ("page p --user ghost", "user 'ghost' has no page 'p'"),
        ("page m9 --session s", "session 's' has no message 'm9'"),
        ("page m9 --session ghost", "has no session 'ghost'"),
        ("user ghost", "has no user 'ghost'"),
        ("session ghost", "has no session 'ghost'"),
    ]:
        printed = clawvm("erase", *command.split()).stdout
        assert printed.startswith("Nothing was erased") and says in printed
    assert clawvm.json("erase", "page", "m9", "--session", "ghost") == {
        "page": "m9",
        "erased": False,
    }
    assert not vm.session("ghost").memory.erase("m1")
    assert not vm.erase_session("ghost")
    assert vm.users() == [] and [row["session"] for row in vm.sessions()] == ["s"]
