"""The inspector in Chromium."""

import json
import re
from pathlib import Path

import pytest
from opentelemetry import trace
from playwright.sync_api import expect

from clawvm import ClawVM
from tests.support.browser import link, sign_in
from tests.support.histories import user
from tests.support.inspected import MARKUP, record, remember
from tests.support.service import Service, grant, token

NAMESPACE = "inspected"
SESSION = "<i>checkout</i> & more"
TRACES = "http://localhost:16686/trace/"


@pytest.fixture(scope="module")
def prompts(redis_url):
    with ClawVM(redis_url, NAMESPACE) as vm:
        record(vm, "another", turns=1)
        remember(vm, SESSION, "u1")
        return record(vm, SESSION, user="u1")


@pytest.fixture(scope="module")
def site(redis_url, prompts):
    grants = [grant("read", NAMESPACE, "read")]
    with Service(redis_url, grants, CLAWVM_TRACE_URL=TRACES + "{trace_id}") as service:
        yield service.url


@pytest.fixture
def page(browser, site):
    """Signed in. Afterwards: nothing failed, was fetched from elsewhere, or became markup."""
    page, errors, urls = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: urls.append(request.url))
    page.goto(site)
    sign_in(page, token("read"))
    expect(page.get_by_role("heading", name="Sessions")).to_be_visible()
    yield page
    assert page.locator("main :is(img, script, i), pre b").count() == 0
    assert [each for each in errors if not re.search("status of 40[14]", each)] == []
    assert all(url.startswith(site) and token("read") not in url for url in [*urls, page.url])
    page.close()


def tab_to(page, target):
    expect(target).to_be_visible()
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.and_(page.locator(":focus")).count():
            return
    pytest.fail(f"Tab does not reach {target}")


def test_from_the_list_to_a_paged_out_original_by_mouse(page):
    page.get_by_label("Filter by id").fill("CHECK")
    expect(link(page, "another")).to_have_count(0)
    link(page, SESSION).click()
    page.locator(".column").nth(28).click()
    expect(page.get_by_role("spinbutton")).to_have_value("29")
    link(page, "Paged out").click()
    expect(link(page, "system")).to_have_count(0)
    expect(page.get_by_role("row").filter(has=link(page, "m3"))).to_contain_text("pointer")
    link(page, "m3").click()
    expect(page.get_by_role("region", name="Original")).to_contain_text(MARKUP)
    expect(page.get_by_role("region", name="pointer")).to_contain_text("paged out")
    page.reload()
    expect(page.get_by_role("region", name="Original")).to_contain_text(MARKUP)
    assert page.title() == f"{SESSION} · ClawVM"


def test_from_the_list_to_a_paged_out_original_by_keyboard(page):
    tab_to(page, link(page, SESSION))
    page.keyboard.press("Enter")
    tab_to(page, chart := page.get_by_role("slider"))
    for key, turn in [("Home", 1), ("ArrowRight", 2), ("End", 30), ("ArrowLeft", 29)]:
        page.keyboard.press(key)
        expect(chart).to_have_attribute("aria-valuenow", str(turn))
        expect(chart).to_be_focused()
    tab_to(page, link(page, "Paged out"))
    page.keyboard.press("Enter")
    expect(link(page, "Paged out")).to_have_attribute("aria-current", "true")
    tab_to(page, link(page, "m3"))
    page.keyboard.press("Enter")
    tab_to(page, original := page.get_by_role("region", name="Original"))
    expect(original).to_contain_text(MARKUP)


def test_the_marks_lead_to_what_changed_and_the_exact_request(page, prompts):
    link(page, SESSION).click()
    expect(page.locator(".chart .repack")).to_have_count(sum(bool(p.repack) for p in prompts))
    link(page, "Previous fault").click()
    faulty = [prompt for prompt in prompts[:-1] if prompt.faults][-1]
    expect(page.locator(".problems")).to_contain_text(faulty.faults[0].kind)
    link(page, "What changed").click()
    expect(page.get_by_role("cell", name="added").first).to_be_visible()
    link(page, "Exact request").click()
    assert json.loads(page.get_by_role("region", name="Request").text_content()) == faulty.request
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert json.loads(Path(download.value.path()).read_bytes()) == faulty.request


def test_memory_shows_rejections_and_versions(page):
    link(page, "Memory").click()
    expect(link(page, "no-fridays")).to_be_visible()
    link(page, "User").click()
    page.get_by_label("whole id").fill("u1")
    expect(page.get_by_role("cell", name="VERSION_CONFLICT")).to_be_visible()
    link(page, "notes").click()
    expect(page.get_by_role("region", name="Version 2")).to_contain_text(MARKUP)
    expect(link(page, SESSION)).to_be_visible()


def test_a_turn_links_to_its_trace(page, site, redis_url, exporter):
    with (
        ClawVM(redis_url, NAMESPACE) as vm,
        trace.get_tracer("t").start_as_current_span("a") as span,
    ):
        vm.session("traced").assemble([user("Hello")])
    page.goto(f"{site}/#session=traced")
    address = f"{TRACES}{span.get_span_context().trace_id:032x}"
    expect(page.get_by_role("link", name="Open trace")).to_have_attribute("href", address)


def test_a_long_session_shows_its_latest_turn_before_it_is_indexed(page, site, redis_url):
    with ClawVM(redis_url, NAMESPACE) as vm:
        record(vm, "long", turns=520, functions=1)
    held = []
    page.route("**/inspector/overview*", lambda route: held.append(route))
    with page.expect_request("**/inspector/overview*"):
        page.goto(f"{site}/#session=long")
    expect(page.locator(".title")).to_contain_text("reading the earlier turns")
    expect(page.locator(".column")).to_have_count(200)
    expect(link(page, "system")).to_be_visible()
    page.get_by_role("slider").focus()
    held[0].continue_()
    expect(page.locator(".title")).to_contain_text("repacks")
    expect(page.get_by_role("slider")).to_be_focused()


def test_a_wrong_token_and_a_missing_session_are_explained(page, site):
    page.goto(f"{site}/#session=<i>absent")
    expect(page.get_by_role("alert")).to_contain_text("There is no session '<i>absent'")
    page.get_by_role("button", name="Forget token").click()
    sign_in(page, token("wrong"))
    expect(page.get_by_role("alert")).to_have_text("That token was not accepted.")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
