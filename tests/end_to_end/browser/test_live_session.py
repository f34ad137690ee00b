"""A session that goes on while it is open in Chromium."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.archives import ArchivedStore
from tests.support.browser import link
from tests.support.histories import user
from tests.support.redis_server import RedisServer
from tests.support.service import Service

LONGEST_PAUSE_MS = 15_000
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def agent(new_agent, name):
    return new_agent(name).work(3)


def routes_asked(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url.split("?")[0].split("/")[-1]))
    return asked


def wait_for_pulses(page, count):
    """One is asked for only after the one before it has been dealt with."""
    for _ in range(count):
        with page.expect_response("**/inspector/pulse*"):
            pass


def test_new_turns_are_followed_and_the_reader_keeps_their_place(visit, agent):
    page = visit(session=agent.session)
    page.set_viewport_size({"width": 1_200, "height": 500})
    link(page, "m3").click()
    original = page.get_by_role("region", name="Original")
    original.focus()
    original.evaluate("text => { text.scrollTop = 150; scrollTo(0, 400); }")
    agent.work(5)
    expect(page.get_by_role("spinbutton")).to_have_value("8")
    expect(original).to_be_focused()
    assert original.evaluate("text => [text.scrollTop, scrollY]") == [150, 400]


def test_a_picked_turn_stays_until_the_reader_follows_again(visit, agent):
    page = visit(session=agent.session)
    link(page, "Previous turn").click()
    agent.work(5)
    expect(page.locator(".live")).to_contain_text("6 later turns")
    expect(page.get_by_role("spinbutton")).to_have_value("2")
    link(page, "Follow the latest").click()
    expect(page.get_by_role("spinbutton")).to_have_value("8")


def test_a_number_that_is_being_typed_stays(visit, agent):
    page = visit(session=agent.session)
    page.get_by_role("spinbutton").select_text()
    page.keyboard.type("1")
    agent.work(1)
    wait_for_pulses(page, 2)
    expect(page.get_by_role("spinbutton")).to_have_value("1")
    expect(page.get_by_role("spinbutton")).to_be_focused()


def test_a_quiet_session_costs_only_pulses_and_a_hidden_tab_nothing(visit, agent):
    page = visit(session=agent.session)
    wait_for_pulses(page, 1)
    page.clock.install()
    asked = routes_asked(page)
    wait_for_pulses(page, 2)
    assert set(asked) == {"pulse"}
    page.evaluate(SET_HIDDEN, True)
    asked.clear()
    agent.work(1)
    page.clock.run_for(4 * LONGEST_PAUSE_MS)
    expect(page.get_by_role("spinbutton")).to_have_value("3")
    assert asked == []
    page.evaluate(SET_HIDDEN, False)
    expect(page.get_by_role("spinbutton")).to_have_value("4")


def test_an_erased_session_is_no_longer_shown(visit, agent, direct):
    page = visit(session=agent.session)
    expect(link(page, "m3")).to_be_visible()
    direct.erase_session(agent.session)
    expect(page.get_by_role("alert")).to_contain_text("no session")
    expect(link(page, "m3")).to_have_count(0)


@pytest.mark.parametrize("turn", ["", 1])
@pytest.mark.parametrize("erased", ["m1", "user:home"])
def test_erased_text_leaves_the_screen_even_if_selected(visit, direct, name, turn, erased):
    session = direct.session(name, user=name, budget=4_000)
    direct.user(name).create("home", "Lives at Quince Road.")
    session.assemble([user("I live at Quince Road.")])
    page = visit(session=name, page=erased, **({"turn": turn} if turn else {}))
    original = page.get_by_role("region", name="Original")
    expect(original).to_contain_text("Quince")
    original.select_text()
    session.memory.erase("m1") if erased == "m1" else direct.user(name).erase("home")
    expect(page.locator("main")).not_to_contain_text("Quince")
    expect(original).to_contain_text("erased")


def test_an_open_page_leaves_its_session_in_the_archive(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWVM_ARCHIVE_URL", archive := (tmp_path / "archive").as_uri())
    with (
        RedisServer("--appendfsync", "always", "--appendonly", "no") as server,
        closing(ArchivedStore(server, tmp_path / "archive")) as store,
        Service(server.url, CLAWVM_ARCHIVE_URL=archive) as service,
        browser.new_page() as page,
    ):
        store.vm.session("s").assemble([user("Hello")])
        page.goto(f"{service.url}/#session=s")
        expect(page.locator(".live")).to_have_text("live")
        store.archive()
        expect(page.locator(".live")).to_have_text("archived")
        wait_for_pulses(page, 2)
        assert store.archived() == {"s"}
        store.vm.session("s").assemble([user("Hello again")])
        expect(page.get_by_role("spinbutton")).to_have_value("2")
