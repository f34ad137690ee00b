"""One session's pages and their stories in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from clawvm.server.inspector.windows import MOST_CHARS
from tests.support.browser import link
from tests.support.command import Command
from tests.support.histories import assistant, call, result, user, words
from tests.support.inspected import ASKS, MARKUP
from tests.support.proxied_agent import FIRST_PATH, RARE_WORD


def row(page, name):
    return page.get_by_role("row").filter(has=link(page, name))


def test_rows_show_paths_and_first_words_as_text(visit, new_agent, name):
    agent = new_agent(name).work(1)
    agent.read(MARKUP, "Empty.")
    agent.work(1)
    page = visit(session=name)
    for id, caption in [
        ("m1", ASKS[0]),
        ("m3", FIRST_PATH),
        ("m5", MARKUP),
        ("tools", "read_file"),
    ]:
        expect(row(page, id)).to_contain_text(caption)


def test_a_link_with_no_turn_opens_a_pages_text_and_story(visit, proxied):
    page = visit(session=proxied.session, page="m3")
    expect(page.get_by_role("region", name="Original")).to_contain_text(MARKUP)
    story = page.get_by_role("region", name="Story")
    entries = story.locator("tbody tr")
    expect(entries.first).to_contain_text("2added")
    expect(entries.nth(1)).to_contain_text("and 4,000 were allowed")
    expect(entries.filter(has_text="memory_read")).to_contain_text("26paged in")
    reasons = story.locator("td.wrap").all_text_contents()
    assert len(set(reasons)) == len(reasons) > 2
    link(story, "2").click()
    expect(page.get_by_role("spinbutton")).to_have_value("2")
    expect(page.locator(".form.full")).to_contain_text("this turn")
    link(page, "Previous turn").click()
    expect(page.locator(".page-title")).to_contain_text("stored after this turn")


def test_the_search_tab_leads_to_a_story_and_the_savings_are_beside_it(visit, proxied):
    page = visit(session=proxied.session)
    sections = page.get_by_role("navigation", name="Session")
    link(sections, "Savings").click()
    expect(page.locator(".verdict")).to_contain_text("ClawVM")
    link(sections, "Search").click()
    page.get_by_label("Search text").fill(RARE_WORD)
    link(page, "m3").click()
    expect(page.get_by_role("region", name="Story")).to_contain_text("added")


def test_only_one_message_is_called_the_users_latest(visit, new_agent, name):
    agent = new_agent(name)
    for ask in ASKS[1:]:
        agent.ask(ask)
    page = visit(session=name)
    expect(page.get_by_role("row").filter(has_text="latest message")).to_have_count(1)
    expect(row(page, "m5")).to_contain_text("latest message")


def test_memory_that_did_not_fit_is_listed_as_paged_out(visit, new_agent, direct, name):
    with direct.user(name).transaction() as transaction:
        for number in range(60):
            transaction.create(f"p{number}", words(60, number))
    new_agent(name, user=name).work(1)
    page = visit(session=name)
    expect(link(page, "m1")).to_be_visible()
    sent = page.get_by_role("link", name="user:p").count()
    link(page, "Paged out").click()
    expect(page.get_by_text(f"left out 0 messages and {60 - sent} memory pages")).to_be_visible()
    page.get_by_role("link", name="user:p").first.click()
    expect(page.get_by_role("region", name="Original")).not_to_be_empty()


@pytest.mark.parametrize("turns", [0, 2])
def test_a_refused_turn_shows_why_and_its_message_opens(visit, new_agent, name, turns):
    agent = new_agent(name).work(turns)
    agent.history.append(user(f"Too long. {words(5_000)}"))
    assert agent.post().status_code == 400
    page = visit(session=name)
    expect(page.locator(".notices")).to_contain_text("over the limit of 4,000")
    expect(page.locator(".notices")).not_to_contain_text("2 times")
    if turns:
        page.get_by_role("link", name="After the last turn").click()
    page.get_by_role("row").filter(has_text="Too long.").get_by_role("link").click()
    expect(page.get_by_role("region", name="Original")).to_contain_text("Too long.")

    agent.history.pop()
    agent.work(2)
    expect(page.locator(".chart .refusal")).to_have_count(1)
    expect(page.locator(".notices")).to_have_count(0)
    link(page, "Previous refusal").click()
    expect(page.locator(".problems")).to_contain_text("Before this turn")


def test_only_an_imported_log_has_the_hint_to_replay(visit, proxied, redis_url, tenant, tmp_path):
    log = tmp_path / "log.json"
    log.write_text(json.dumps(proxied.history))
    Command(redis_url, tenant)("import", log, "--session", "imported")
    expect(visit(session="imported").locator(".notices")).to_contain_text("clawvm replay FILE")
    page = visit(session=proxied.session)
    expect(link(page, "system")).to_be_visible()
    expect(page.locator(".notices")).to_have_count(0)


def test_a_first_request_with_a_history_is_not_said_to_be_imported(visit, direct, name):
    history = [each for n in range(3) for each in (user(f"Ask {n}."), assistant("Yes."))]
    direct.session(name, budget=4_000).assemble([*history, user("Go on.")])
    notices = visit(session=name).locator(".notices")
    expect(notices).to_contain_text("3 messages from the model were stored before any turn")
    expect(notices).not_to_contain_text("not replayed")


def test_prose_in_a_table_has_the_width_of_a_phone(visit, proxied, direct, name):
    direct.user(name).create("p", words(30))
    for place in (
        {"session": proxied.session, "page": "m3"},
        {"view": "memory", "scope": "user", "user": name},
    ):
        page = visit(**place)
        page.set_viewport_size({"width": 390, "height": 800})
        box = page.locator("td.wrap").first.bounding_box()
        assert 300 < box["width"] < box["x"] + box["width"] <= 390


def test_a_download_names_its_session(visit, proxied):
    page = visit(session=proxied.session, view="request", turn=7)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "checkout-turn-7.json"


def test_every_long_text_of_a_page_can_be_read_to_its_end(visit, direct, name):
    text = "".join(f"Line {number} of the report.\n" for number in range(20_000))
    reading = [user("Read."), assistant(None, call("a", path="r.txt")), result("a", text)]
    direct.session(name, budget=100_000).assemble(reading)
    page = visit(session=name, page="m3")
    page.locator(".form.compressed").get_by_role("link", name="Read on").click()
    expect(page.locator(".form.compressed .pager")).to_contain_text(f"{MOST_CHARS + 1:,}")
    page.locator(".form.full").get_by_role("link", name="Read on").click()
    link(page.locator(".form.full"), "Last").click()
    expect(page.get_by_role("region", name="Original")).to_contain_text("Line 19999 of")
