"""Reading and editing memory in Chromium."""

import pytest
from playwright.sync_api import expect

from clawvm.server.inspector.windows import MOST_CHARS
from tests.support.browser import link
from tests.support.histories import user
from tests.support.inspected import MARKUP


@pytest.fixture
def memory(direct, name):
    return direct.user(name)


@pytest.fixture
def view(visit, name):
    """`view(grant, entry=PAGE)` opens the memory that `memory` writes."""
    return lambda grant="admin", **at: visit(grant, view="memory", scope="user", user=name, **at)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def text_box(page):
    return page.get_by_label("Text", exact=True)


def save(page, text):
    text_box(page).fill(text)
    button(page, "Save").click()


def test_a_models_edit_is_compared_and_undone_from_its_session(visit, new_agent, memory, name):
    memory.create("rules", "Never deploy on Fridays.")
    agent = new_agent(name, user=name).work(1)
    write = {"page": "rules", "scope": "user", "op": "replace", "version": 1}
    agent.use_memory("memory_write", content=f"Never deploy on {MARKUP}.", **write)
    agent.use_memory("memory_write", content="Deploy at will.", **write)
    page = visit("admin", session=name, view="memory", scope="user")
    rejection = page.get_by_role("row").filter(has_text="VERSION_CONFLICT")
    expect(rejection).to_contain_text("Someone else had changed the page first.")
    expect(link(rejection, name)).to_be_visible()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    link(page, "rules").click()
    link(page.get_by_role("article", name="v2"), "What changed").click()
    expect(region(page, "Changes").locator("del mark")).to_have_text("Fridays")
    expect(region(page, "Changes").locator("ins")).to_contain_text(MARKUP)
    link(page, "Back to the page").click()
    button(page, "Revert to this").dblclick()
    expect(region(page, "Version 3")).to_have_text("Never deploy on Fridays.")
    expect(page.get_by_role("article", name="v3")).to_contain_text("the same text as version 1")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [each.version for each in memory.history("rules")] == [1, 2, 3]


def test_a_user_sees_why_their_models_shared_write_was_rejected(visit, new_agent, name):
    for owner in ("ann", "bob"):
        agent = new_agent(f"{name}-{owner}", user=owner, grant=owner)
        agent.use_memory("memory_write", page=name, scope="shared", content="A tip.")
    row = visit("ann", view="memory").get_by_role("row").filter(has_text=f"shared:{name}")
    expect(row).to_contain_text("The writer was not allowed to write this memory.")
    expect(row.get_by_role("link")).to_have_text(f"{name}-ann")


def test_a_new_rule_reaches_the_model(view, new_agent, endpoint, memory, name):
    page = view()
    link(page, "New page").click()
    page.get_by_label("Name", exact=True).fill("../<i>rule</i>")
    page.get_by_label("Type").select_option("constraint")
    save(page, f"Ask before a refund. {MARKUP}")
    expect(region(page, "Version 1")).to_contain_text(MARKUP)
    assert memory.get("../<i>rule</i>").pin == "hard"
    new_agent(name, user=name).work(1)
    assert b"Ask before a refund." in endpoint.requests[-1].raw


def test_a_rejection_keeps_what_was_typed_and_says_why(view, memory):
    memory.create("p", {"id": 2**63 + 1}, type="constraint")
    page = view(entry="p")
    link(page, "Edit").click()
    typed = text_box(page).input_value().replace("{", '{"tone": plain,')
    save(page, typed)
    expect(page.get_by_role("alert")).to_contain_text("Not saved. This is not valid JSON.")
    page.go_back()
    link(page, "Edit").click()
    expect(text_box(page)).to_have_value(typed)
    save(page, typed.replace("plain", f'"{"many words " * 9_000}"'))
    expect(page.get_by_role("alert")).to_contain_text("Not saved. The scope would pin")
    save(page, typed.replace("plain", '"plain"'))
    expect(region(page, "Version 2")).to_be_visible()
    assert memory.get("p").content == {"tone": "plain", "id": 2**63 + 1}


@pytest.mark.parametrize("short", [None, "Tip max 20"])
def test_an_old_short_form_is_not_saved_unasked_with_a_new_text(view, direct, memory, name, short):
    text = "Tip at most 50 euros. " + "Some long explanation here. " * 300
    memory.create("p", text, type="constraint", structured="Tip max 50")
    page = view(entry="p", mode="edit")
    save(page, text.replace("50", "20"))
    expect(page.get_by_role("alert")).to_contain_text("It still says: “Tip max 50”")
    assert memory.get("p").version == 1
    if short:
        button(page, "Update the short form").click()
        page.keyboard.press("Control+a")
        page.keyboard.type(short)
    button(page, "Save" if short else "Drop it and save").click()
    expect(region(page, "Version 2")).to_be_visible()
    assert memory.get("p").structured == short
    prompt = direct.session(name, user=name, budget=1_500 if short else 4_000).assemble(
        [user("Tip?")]
    )
    assert "max 50" not in str(prompt.messages)


def test_a_conflict_shows_both_texts_and_loses_neither(view, memory):
    memory.create("p", "First.")
    page = view(entry="p", mode="edit")
    text_box(page).fill("Mine.")
    memory.replace("p", MARKUP, version=1)
    button(page, "Save").click()
    expect(region(page, "Their text")).to_have_text(MARKUP)
    expect(text_box(page)).to_have_value("Mine.")
    memory.append("p", "And more.")
    button(page, "Save mine over version 2").click()
    expect(region(page, "Their text")).to_contain_text("And more.")
    button(page, "Save mine over version 3").click()
    expect(region(page, "Version 4")).to_have_text("Mine.")
    expect(region(page, "Version 2")).to_have_text(MARKUP)


def test_a_page_archived_during_an_edit_comes_back_only_if_asked(view, memory):
    memory.create("p", "First.")
    page = view(entry="p", mode="edit")
    text_box(page).fill("Mine.")
    memory.archive("p", version=1)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("archived or erased")
    assert memory.get("p") is None
    button(page, "Save it as a new page").click()
    expect(region(page, "Version 3")).to_have_text("Mine.")


def test_a_save_whose_answer_was_lost_is_stored_once(view, memory):
    memory.create("p", "First.")
    page = view(entry="p", mode="edit")
    page.route("**/memory/save*", lambda route: (route.fetch(), route.abort()), times=1)
    save(page, "Mine.")
    expect(page.get_by_role("alert")).to_contain_text("may not have been saved")
    button(page, "Save").click()
    expect(region(page, "Version 2")).to_have_text("Mine.")
    assert memory.get("p").version == 2


def test_a_long_page_is_read_to_its_end_and_saved_whole(view, memory):
    text = "\n" + "😀 A line of a long file.\r\n" * (MOST_CHARS // 10) + "Odd \ud800\rThe end."
    memory.create("p", text, structured="In short.")
    page = view(entry="p")
    for shown in ("50,000", "100,000"):
        expect(page.get_by_role("status").filter(has_text=f"Showing {shown} of")).to_be_visible()
        button(page, "Show more").click()
    expect(region(page, "Version 1")).to_contain_text("The end.")
    expect(button(page, "Show more")).to_be_hidden()
    link(page, "Edit").click()
    text_box(page).press("Control+End")
    page.keyboard.type("!")
    button(page, "Save").click()
    button(page, "It still holds, so save").click()
    expect(region(page, "Version 2")).to_be_visible()
    assert (memory.get("p").content, memory.get("p").structured) == (text + "!", "In short.")


def test_an_archived_page_is_found_by_its_text_and_brought_back(view, memory):
    for page_id, text in [("p", "Likes tea."), ("q", "Likes coffee."), ("r", "Likes green tea.")]:
        memory.create(page_id, text)
    page = view("agent", entry="p")
    button(page, "Archive").click()
    expect(page.get_by_text("This page is archived")).to_be_visible()
    link(page, "Back to the list").click()
    page.get_by_label("Filter by name or text").fill("TEA")
    expect(page.locator("td.name")).to_have_text(["p", "r"])
    link(page, "Archived").click()
    expect(page.locator("td.name")).to_have_text(["p"])
    link(page, "p").click()
    button(page, "Bring back").click()
    expect(region(page, "Version 3")).to_have_text("Likes tea.")
    assert memory.get("p").content == "Likes tea."


def test_a_revert_from_an_old_view_changes_nothing_and_says_so(view, memory):
    memory.create("p", "One.")
    memory.append("p", "Two.")
    page = view(entry="p")
    expect(button(page, "Revert to this")).to_be_visible()
    memory.append("p", "Three.")
    button(page, "Revert to this").click()
    expect(page.get_by_role("dialog")).to_contain_text("Someone else has just changed this page.")
    button(page, "Close").click()
    expect(region(page, "Version 3")).to_contain_text("Three.")


def test_erasing_asks_first(view, memory):
    memory.create("p", "A secret.")
    page = view(entry="p")
    button(page, "Erase…").click()
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert memory.get("p").content == "A secret."
    button(page, "Erase…").click()
    button(page, "Erase for good").click()
    expect(page.get_by_text("This page was erased")).to_be_visible()
    assert "secret" not in page.content() + memory.history("p")[0].content


@pytest.mark.parametrize(
    ("grant", "type", "offered"),
    [
        ("read", "preference", []),
        ("ann", "preference", []),
        ("agent", "constraint", []),
        ("agent", "preference", ["Edit", "Archive", "Revert to this"]),
        ("admin", "constraint", ["Edit", "Archive", "Erase…", "Revert to this"]),
    ],
)
def test_only_what_the_token_may_do_is_offered(visit, direct, name, grant, type, offered):
    direct.shared.create(name, "One.", type=type)
    direct.shared.append(name, "Two.")
    page = visit(grant, view="memory", entry=name)
    expect(region(page, "Version 1")).to_be_visible()
    controls = page.locator("main .card :is(button, .button):visible").all_text_contents()
    assert [
        each for each in controls if each not in ("Back to the list", "What changed")
    ] == offered
    link(page, "Back to the list").click()
    expect(link(page, name)).to_be_visible()
    assert link(page, "New page").count() == (grant in ("agent", "admin"))
    direct.shared.erase(name)
