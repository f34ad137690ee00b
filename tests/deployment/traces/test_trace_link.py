"""From a proxied turn in the inspector to its trace in Jaeger, in Chromium."""

from playwright.sync_api import expect

from tests.support.browser import chromium, sign_in
from tests.support.deployment.jaeger import Jaeger
from tests.support.providers import Endpoint
from tests.support.proxied_agent import ProxiedAgent
from tests.support.service import Service, grant, token
from tests.support.waiting import wait_until


def test_a_turns_link_opens_its_trace_in_jaeger(redis_url, namespace):
    with Jaeger() as jaeger, Endpoint() as model, chromium() as browser:
        flags = ("--upstream", f"{model.url}/v1")
        variables = jaeger.environment | {"CLAWVM_TRACE_URL": f"{jaeger.url}/trace/{{trace_id}}"}
        with Service(
            redis_url, [grant("agent", namespace, "agent")], flags, **variables
        ) as service:
            ProxiedAgent(service, model, "traced").work(3)
            page = browser.new_page()
            page.goto(f"{service.url}/#session=traced&turn=2")
            sign_in(page, token("agent"))
            link = page.get_by_role("link", name="Open trace")
            trace_id = link.get_attribute("href").rpartition("/")[2]

            def turns():
                spans = jaeger.spans(trace_id)
                return [s["tags"]["clawvm.turn"] for s in spans if "clawvm.turn" in s["tags"]]

            wait_until(turns, "Jaeger has the turn")
            assert list(map(int, turns())) == [2]
            with page.context.expect_page() as opened:
                link.click()
            expect(opened.value.locator(".endpoint-name", has_text="clawvm.turn")).to_be_visible()
