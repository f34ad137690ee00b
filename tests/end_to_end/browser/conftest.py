"""One Chromium, and one service that is both the proxy and the inspector."""

from functools import partial
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, sign_in
from tests.support.fixtures.service import *  # noqa: F403
from tests.support.inspected import ASKS
from tests.support.providers import Endpoint
from tests.support.proxied_agent import ProxiedAgent
from tests.support.service import Service, token


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="package")
def service(redis_url, grants, endpoint):
    flags = ("--upstream", f"{endpoint.url}/v1", "--budget", 4_000)
    with Service(redis_url, grants, flags, no_proxy="127.0.0.1") as service:
        yield service


@pytest.fixture(scope="package")
def new_agent(service, endpoint):
    """`new_agent(session, user=...).work(turns)` makes a session through the proxy."""
    return partial(ProxiedAgent, service, endpoint)


@pytest.fixture(scope="package")
def proxied(new_agent):
    """The agent of Ann's session "checkout", of 30 turns, which tests must not change.

    Its first result, m3, is paged out, and the model reads it back in turn 26.
    """
    agent = new_agent("checkout", user="ann").work(12)
    agent.ask(ASKS[1])
    agent.work(12).use_memory("memory_read", page="m3", start=1, end=4)
    return agent.work(3)


@pytest.fixture
def visit(browser, service):
    """`visit("read", session="checkout")` opens that address with the token of that name.

    Afterwards: no script failed, nothing was fetched from elsewhere, and no text became markup.
    """
    pages, errors, urls = [], [], []

    def visit(grant="read", **place):
        pages.append(page := browser.new_page())
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"{service.url}/#{urlencode(place)}")
        sign_in(page, token(grant))
        expect(page.get_by_role("button", name="Forget token")).to_be_visible()
        return page

    yield visit
    markup = sum(page.locator("main :is(img, script, i), pre b").count() for page in pages)
    for page in pages:
        page.close()
    assert (markup, errors) == (0, [])
    assert all(url.startswith(service.url) for url in urls)
