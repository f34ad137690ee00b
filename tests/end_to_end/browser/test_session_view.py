"""One session in Chromium. Each was made through the proxy."""

from playwright.sync_api import expect

from tests.support.inspected import MARKUP


def test_a_proxied_sessions_page_shows_its_text(visit, proxied):
    page = visit(session=proxied.session, page="m3")
    expect(page.get_by_role("spinbutton")).to_have_value("30")
    expect(page.get_by_role("region", name="Original")).to_contain_text(MARKUP)
