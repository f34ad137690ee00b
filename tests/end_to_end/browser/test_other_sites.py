"""A page of another origin, open beside the inspector, cannot change memory."""

import json
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from clawvm import ClawVM
from tests.support.browser import sign_in
from tests.support.loopback import Loopback
from tests.support.service import Service, grant, token

NAMESPACE = "other-sites"
PAGE = "?scope=shared&page=rule"
# In this order, each of them succeeds from the service's own origin.
WRITES = [
    ("POST", f"/inspector/memory/save{PAGE}", {"version": 1, "text": "a=b"}, {}),
    ("POST", f"/inspector/memory/revert{PAGE}", {"version": 2, "to": 1}, {}),
    ("PUT", "/v1/shared/memory/rule", {"content": "a=b"}, {"If-Match": '"3"'}),
    ("POST", "/v1/shared/memory/rule/append", {"content": "a=b"}, {}),
    ("POST", f"/inspector/memory/archive{PAGE}", {"version": 5}, {}),
    ("POST", "/v1/shared/memory/rule", {"content": "a=b"}, {}),
    ("DELETE", "/v1/shared/memory/rule", None, {}),
    ("POST", f"/inspector/memory/erase{PAGE}", None, {}),
]
FETCH = """([url, method, body, headers, more]) =>
  fetch(url, {method, body, headers, credentials: "include", ...more})
    .then((response) => response.status, () => 0)"""
# A form needs no permission to post, and its one field can be made to spell JSON.
SUBMIT = """([url, body]) => {
  const [name, value = ""] = (body ?? "").split("=");
  const form = Object.assign(document.createElement("form"),
    {action: url, method: "post", enctype: "text/plain", target: "sink"});
  form.append(Object.assign(document.createElement("input"), {name, value}));
  document.body.append(form);
  form.submit();
}"""


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<iframe name=sink></iframe>")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def other_port():
    with Loopback(OtherSite) as server:
        yield server.server_port


@pytest.fixture(params=["tokens", "none"])
def site(request, redis_url):
    """A service, its shared memory, and the headers of a request that it accepts."""
    namespace, tokens = f"{NAMESPACE}-{request.param}", request.param == "tokens"
    grants = [grant("admin", namespace, "admin")] if tokens else []
    headers = {"Authorization": f"Bearer {token('admin')}"} if tokens else {}
    with (
        ClawVM(redis_url, namespace) as vm,
        Service(redis_url, grants, CLAWVM_NAMESPACE=namespace) as service,
    ):
        vm.shared.create("rule", "Never deploy on Fridays.")
        yield service, vm.shared, headers


def try_every_way(page, url, method, body, headers):
    """Send a write as a site can, and return the statuses that the service answered with."""
    as_json = headers | {"Content-Type": "application/json"}
    assert page.evaluate(FETCH, [url, method, body, as_json, {}]) == 0
    statuses = []
    for script, arguments in [
        (FETCH, [url, "POST", body, as_json, {"mode": "no-cors"}]),
        (FETCH, [url, "POST", None, {}, {"mode": "no-cors", "referrerPolicy": "no-referrer"}]),
        (SUBMIT, [url, body]),
    ]:
        with page.expect_response(lambda each: each.request.method == "POST") as response:
            page.evaluate(script, arguments)
        statuses.append(response.value.status)
    return statuses


def test_another_site_cannot_make_an_edit(browser, site, other_port):
    service, memory, access = site
    with browser.new_context() as context:
        inspector, other = context.new_page(), context.new_page()
        inspector.goto(f"{service.url}/#view=memory&entry=rule")
        if access:
            sign_in(inspector, token("admin"))
        expect(inspector.get_by_role("button", name="Archive")).to_be_visible()

        for method, path, fields, headers in WRITES:
            url, body = service.url + path, fields and json.dumps(fields)
            before = memory.history("rule"), memory.get("rule")
            # Another port of the same host, and another host.
            for host in ("127.0.0.1", "localhost"):
                other.goto(f"http://{host}:{other_port}")
                statuses = try_every_way(other, url, method, body, headers)
                assert statuses == [401 if access else 403] * 3
            assert (memory.history("rule"), memory.get("rule")) == before
            own = headers | access | {"Content-Type": "application/json"}
            assert inspector.evaluate(FETCH, [url, method, body, own, {}]) in (200, 201)

        # Nor can it put the inspector in a frame, and have its buttons clicked.
        with other.expect_console_message(lambda message: "frame-ancestors" in message.text):
            other.evaluate("(url) => { document.querySelector('iframe').src = url }", service.url)
