"""Search, savings, and finding one's way about the inspector, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.archives import own_server, store  # noqa: F401
from tests.support.browser import link, sign_in
from tests.support.histories import user
from tests.support.inspected import MARKUP
from tests.support.proxied_agent import RARE_WORD
from tests.support.service import Service, grant, token


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def test_a_part_of_a_name_leads_to_a_paged_out_message(visit, proxied):
    page = visit("ann")
    link(page, "Search").click()
    expect(page.get_by_label("Search text")).to_be_focused()
    page.keyboard.type(RARE_WORD[3:11].lower())
    found = page.locator("section", has=link(page, "checkout"))
    expect(found.locator("mark")).to_have_text(RARE_WORD[3:11])
    expect(found).to_contain_text(MARKUP)
    link(found, "m3").click()
    expect(page.get_by_role("region", name="Original")).to_contain_text(RARE_WORD)


def test_another_user_finds_nothing_of_it(visit, proxied):
    page = visit("bob", view="search", q=RARE_WORD)
    expect(page.locator(".empty, .hits").first).to_be_visible()
    expect(link(page, "checkout")).to_have_count(0)


def test_a_hit_in_memory_opens_its_page(visit, direct, name):
    direct.user(name).create("likes", f"Tea, says {name}. {MARKUP}")
    page = visit(view="search", q=f"says {name}")
    expect(page.get_by_role("heading", name=f"Memory of {name}")).to_be_visible()
    link(page, "likes").click()
    expect(page.locator("main pre").first).to_contain_text(f"Tea, says {name}. {MARKUP}")


def test_a_search_goes_on_and_back_returns_to_the_row(visit, direct, name):
    for number in range(25):
        direct.session(f"{name}-{number:02}", user=name, budget=4_000).assemble([user(name)] * 6)
    page = visit(view="search", q=name, user=name)
    expect(page.get_by_text("Searched 20 of 25")).to_be_visible()
    hit = link(page.locator("section", has=link(page, f"{name}-15")), "m2")
    hit.click()
    expect(page.get_by_role("region", name="Original")).to_be_visible()
    page.go_back()
    expect(hit).to_be_focused()
    expect(hit).to_be_in_viewport()
    link(page, "Search on").click()
    expect(link(page, f"{name}-24")).to_be_visible()
    link(page, "All 6 pages").first.click()
    expect(link(page, "m6")).to_be_visible()


def test_a_filters_text_stays_in_its_tab(visit, name):
    page = visit()
    page.clock.install()
    page.get_by_label("Filter by id").fill(name)
    page.evaluate("location.hash = 'view=memory'")
    expect(page.get_by_role("heading", name="Memory", exact=True)).to_be_visible()
    page.clock.run_for(1_000)
    expect(page.locator("#filter-search")).to_have_value("")
    assert name not in page.url


def test_savings_show_a_gain_and_a_loss_alike(visit, new_agent, name):
    new_agent(f"{name}-short", user=name).work(2)
    page = visit(view="savings", user=name)
    expect(page.locator(".verdict")).to_have_text(
        re.compile(r"ClawVM cost an extra \$0\.\d+ over 2 turns\.")
    )
    expect(row(page, "Input tokens")).to_contain_text("more")
    new_agent(f"{name}-long", user=name).work(16)
    page.reload()
    expect(row(page, "Input tokens")).to_contain_text("less")
    expect(page.get_by_role("heading", name=re.compile("cost more in . of 2"))).to_be_visible()
    expect(row(page, f"{name}-short")).to_contain_text("more")


def test_a_loss_is_the_same_in_the_list_and_on_its_own_tab(visit, new_agent, name):
    new_agent(f"{name}-priced", user=name).work(2)
    new_agent(f"{name}-other", user=name, model="homegrown").work(2)
    page = visit(view="savings", user=name)
    expect(page.locator(".footnote")).to_contain_text("the same cache discount for every model")
    listed = row(page, f"{name}-priced").locator("td").last.inner_text()
    link(page, f"{name}-priced").click()
    expect(page.get_by_role("heading", name=f"{name}-priced")).to_be_visible()
    expect(row(page, "Input cost").locator("td").last).to_have_text(listed)


def test_the_reader_prices_a_model_that_has_no_known_price(visit, new_agent, name):
    new_agent(name, user=name, model="<i>homegrown").work(2)
    page = visit(view="savings", user=name)
    expect(page.get_by_text("No price is known for <i>homegrown.")).to_be_visible()
    cost = int(row(page, "Input cost").locator("td").nth(1).inner_text().replace(",", ""))
    price = page.get_by_label("Model, or $ per million input tokens")
    price.fill("nonsense")
    expect(page.get_by_text("“nonsense” is neither a known model nor a number.")).to_be_visible()
    price.fill("1000")
    dollars = row(page, "Input cost").locator("td").nth(1)
    expect(dollars).to_contain_text("$")
    assert float(dollars.inner_text()[1:]) == pytest.approx(cost / 1_000, abs=0.006)


@pytest.mark.parametrize(
    ("grant", "place", "says"),
    [
        ("read", {"session": "checkout", "turn": "abc"}, "“abc” is not a valid turn."),
        ("read", {"view": "search", "q": "x" * 201}, "That text is too long. The limit is 200"),
        ("read", {"session": "checkout", "view": "bogus"}, "“bogus” is not a valid view."),
        ("read", {"session": "checkout", "span": "x"}, "“x” is not a valid number of turns."),
        ("bob", {"session": "checkout"}, "Session 'checkout' is not yours."),
    ],
)
def test_a_refusal_is_in_the_readers_words(visit, proxied, grant, place, says):
    expect(visit(grant, **place).get_by_text(says)).to_be_visible()


def test_the_list_marks_archived_sessions_and_a_stopped_service_is_explained(
    browser,
    store,  # noqa: F811
):
    store.vm.session("old").append([user("Hello")])
    store.archive()
    store.vm.session("new").append([user("Hello")])
    with browser.new_page() as page:
        with Service(store.url, [grant("read", "default", "read")]) as service:
            page.goto(service.url)
            sign_in(page, token("read"))
            expect(row(page, "archived").get_by_role("link")).to_have_text("old")
        link(page, "new").click()
        expect(page.get_by_role("alert")).to_contain_text("The ClawVM service did not answer.")
