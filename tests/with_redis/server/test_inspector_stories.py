"""What the inspector says of a session's pages: their captions, stories and absences."""

import pytest

from clawvm import BudgetError
from clawvm.engine.inspection import Inspector
from clawvm.server.access import Caller
from clawvm.server.inspector import page_lists, resolutions, stories, turns
from clawvm.server.inspector.sessions import open_session
from clawvm.server.inspector.timeline import Timelines
from tests.support.histories import assistant, result, user, words
from tests.support.inspected import call, record


class Looking:
    """The routes' operations on the session "s", without a service."""

    def __init__(self, vm):
        self.run, self._caller = vm.engine.run, Caller(vm.engine, "read")
        self._timelines = Timelines(vm.engine.log)

    def opened(self):
        return self.run(open_session(self._caller, self._timelines, "s"))

    def overview(self, turn=None):
        return self.run(turns.overview(self.opened(), turn, 200, None))

    def rows(self, show, turn=None):
        listed = self.run(page_lists.pages(self.opened(), turn, show, 0))
        return {row["page"]: row for row in listed["items"]}

    def title(self, page):
        return self.run(resolutions.side_by_side(self.opened(), None, page, {}))["page"]["why"]

    def story(self, page):
        return stories.story(self.opened(), page, 0)["items"]

    def changes(self, page):
        return [(entry["turn"], entry["change"]) for entry in self.story(page)]


@pytest.fixture
def look(vm):
    return Looking(vm)


def test_a_story_has_exactly_the_turns_at_which_explain_shows_a_change(vm, look):
    record(vm, "s", turns=26)
    expected = {}
    for turn in range(1, 27):
        for row in Inspector(vm.engine).explain("s", turn)["pages"]:
            moves, place = (
                expected.setdefault(row["page"], []),
                (row["resolution"], row["sent_tokens"]),
            )
            if not moves or moves[-1][1:] != place:
                moves.append((turn, *place))
    told = {page: [each for each in look.story(page) if "resolution" in each] for page in expected}
    assert expected == {
        page: [(each["turn"], each["resolution"], each["sent_tokens"]) for each in entries]
        for page, entries in told.items()
    }
    whys = [each["why"] for each in told["m3"]]
    assert len(set(whys)) == len(whys) > 1


def test_a_search_that_brings_a_page_back_is_a_page_in(vm, look):
    session = vm.session("s", budget=3_000)
    log = f"{words(300)}\nThe tariff for Ulaanbaatar is 4471.\n{words(300, 1)}"
    session.append([user("Read."), call("a", "read_file", path="a.txt"), result("a", log)])
    session.assemble()
    for number in range(8):
        session.append([call("b", "read_file", path=f"{number}"), result("b", words(500, number))])
        session.assemble()
    session.append([assistant("Done."), user("What is the tariff for Ulaanbaatar?")])
    turn = session.assemble().turn
    assert look.changes("m3")[-1] == (turn, "paged in")
    assert "the user's message m21" in look.story("m3")[-1]["why"]


def test_an_edit_a_reset_and_an_erasure_are_in_the_story(vm, look):
    session, opening = vm.session("s"), [user("One."), assistant("Two.")]
    session.assemble([*opening, user("Three.")])
    session.assemble([*opening, user("Four.")])
    session.reset()
    session.assemble([*opening, user("Four."), assistant("Five."), user("Six.")])
    session.memory.erase("m1")
    assert look.changes("m3") == [(1, "added"), (2, "removed")]
    assert look.changes("m1") == [(1, "added"), (3, "hidden"), (3, "erased")]


def test_a_memory_pages_story_has_its_versions(vm, look):
    session = vm.session("s")
    vm.shared.create("rule", "Never deploy on Fridays.", type="constraint")
    session.assemble([user("Hello")])
    vm.shared.replace("rule", "Never deploy on Mondays.", version=1)
    session.assemble()
    assert look.changes("shared:rule") == [(1, "added"), (2, "new version")]
    assert look.story("shared:rule")[1]["why"].startswith("Version 2 is hard-pinned")
    assert look.rows("sent", 1)["shared:rule"]["caption"] == "Never deploy on Fridays."


def test_archiving_and_erasing_a_shown_memory_page_are_in_its_story(vm, look):
    memory, session = vm.user("u"), vm.session("s", user="u")
    memory.create("tea", "Likes tea.")
    memory.create("home", "Lives at Quince Road.")
    memory.create("rule", "Be brief.", type="constraint")
    session.assemble([user("Hello")])
    memory.archive("tea", version=1)
    assert "no longer holds" in str(session.assemble().messages)
    assert look.rows("changed")["user:tea"]["change"] == "withdrawn"
    assert "no longer holds" in look.rows("sent")["user:tea"]["why"]
    memory.archive("rule", version=1)
    memory.erase("home")
    session.assemble()
    memory.erase("rule")
    assert look.changes("user:tea") == [
        (1, "added"),
        (1, "archived"),
        (2, "withdrawn"),
        (3, "removed"),
    ]
    assert look.changes("user:home") == [(1, "added"), (2, "erased"), (3, "removed")]
    assert look.changes("user:rule") == [
        (1, "added"),
        (2, "archived"),
        (3, "removed"),
        (3, "erased"),
    ]
    for page, state in [("tea", "archived"), ("home", "erased"), ("rule", "archived")]:
        whys = [each["why"] for each in look.story(f"user:{page}")]
        assert f"It had been {state}, so it was left out." in whys
    titles = [look.title(f"user:{page}") for page in ("tea", "home")]
    assert titles == [
        "memory that has been archived, so no search finds it",
        "memory that has been erased",
    ]


def test_a_page_that_becomes_a_rule_is_a_new_version_and_not_withdrawn(vm, look):
    memory, session = vm.user("u"), vm.session("s", user="u")
    memory.create("p", "Likes tea.")
    session.assemble([user("Hello")])
    memory.replace("p", "Serve tea.", type="constraint", version=1)
    session.assemble()
    assert look.changes("user:p") == [(1, "added"), (2, "new version")]


def test_a_memory_page_that_shrinks_says_to_what_and_why(vm, look):
    vm.user("u").create("p", words(1_000), type="evidence")
    vm.session("s", user="u", budget=30_000).assemble([user("Hello")])
    vm.session("s", user="u", budget=1_200).assemble()
    _, shrunk = look.story("user:p")
    assert (shrunk["change"], shrunk["resolution"]) == ("shrunk", "pointer")
    assert shrunk["why"].endswith("left room only for a pointer to it.")


def test_a_reason_is_true_of_its_own_turn_and_of_what_the_caller_sent(vm, look):
    session = vm.session("s", budget=3_000)
    for number in range(12):
        session.append([user(words(250, number))])
        session.assemble()
        session.append([assistant("Yes.")])
    _, moved, *_ = look.story("m1")
    assert moved["turn"] > 2
    assert "latest message" not in moved["why"]
    assert "holds ClawVM's memory tools" in look.story("tools")[0]["why"]


def test_an_erased_page_has_no_caption_at_any_turn(vm, look):
    session = vm.session("s", user="u")
    vm.user("u").create("home", "Lives at Quince Road.")
    reading = [call("a", "bash", command="cat quince.txt"), result("a", "Text.")]
    session.assemble([user("I live at Quince Road."), *reading])
    captions = {page: row["caption"] for page, row in look.rows("sent").items()}
    assert (captions["m1"], captions["m3"]) == ("I live at Quince Road.", "cat quince.txt")
    assert captions["user:home"] == "Lives at Quince Road."
    session.memory.erase("m1")
    session.memory.erase("m2")
    vm.user("u").erase("home")
    rows = look.rows("sent", 1)
    assert [rows[page]["caption"] for page in ("m1", "m2", "user:home")] == [None] * 3
    assert "quince" not in str([rows, look.rows("changed", 1), look.rows("out", 1)]).lower()


def test_the_memory_left_out_is_that_which_the_turn_could_have_sent(vm, look):
    memory, names = vm.user("u"), {f"user:p{number}" for number in range(20)}
    with memory.transaction() as transaction:
        for number in range(21):
            transaction.create(f"p{number}", words(60, number))
    memory.archive("p20", version=1)
    vm.session("s", user="u", budget=2_000).assemble([user("Hello")])
    memory.create("later", "Written after the turn.")
    out = set(look.rows("out"))
    assert out == names - set(look.rows("sent")) != set()


def test_only_the_latest_of_the_users_messages_is_called_the_latest(vm):
    session = vm.session("s")
    session.assemble([user("One.")])
    session.assemble([user("One."), assistant("Yes."), user("Two.")])
    session.append([assistant("Yes."), user("Three.")])
    inspector = Inspector(vm.engine)
    for rows in (inspector.pages("s"), inspector.explain("s")["pages"]):
        assert [row["page"] for row in rows if "latest message" in row["why"]] == ["m3"]


def test_a_budget_error_is_logged_without_text_and_shown_with_the_next_turn(vm, look):
    for _ in range(2):
        with pytest.raises(BudgetError) as raised:
            vm.session("s", budget=1_000).assemble([user(f"Quince. {words(1_500)}")])
    refused = {"times": 2, "cause": str(raised.value)}
    assert look.overview()["refused"] == refused
    assert "Quince" not in str(list(Inspector(vm.engine).log("s")))
    assert list(look.rows("pending")) == ["m1"]
    vm.session("s", budget=8_000).assemble()
    overview = look.overview()
    assert (overview["refused"], overview["turn"]["refused"]) == (None, refused)
    assert overview["chart"]["columns"][0]["refusals"] == 2
