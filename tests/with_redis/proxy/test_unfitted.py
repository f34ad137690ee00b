"""Requests and routes that only pass through, and bodies that come compressed."""

import asyncio
import gzip
import json
import sys
import threading
import zlib
from http.client import HTTPConnection

import brotli
import httpx
import pytest

from tests.support.chats import ASK, each_api, each_mode, error_of, shown
from tests.support.providers import Reply
from tests.support.service import token

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zstd": zstd.compress,
    "br": lambda raw: brotli.compress(raw, quality=1),
}
BINARY = bytes(range(256)) + b"[" * 500
ASKED = {"role": "user", "content": ASK}


@pytest.fixture
def send(replicas, endpoint):
    endpoint.other_routes = lambda _: Reply(events=[BINARY], headers={"content-type": "audio/wav"})

    def send(method, path, caller="agent", headers=(), **options):
        headers = ({"x-clawvm-token": token(caller)} if caller else {}) | dict(headers)
        return replicas[0]().request(method, path, headers=headers, **options)

    return send


@each_mode
@pytest.mark.parametrize(
    ("provider", "fields", "reason"),
    [
        ("responses", {"conversation": "conv_1"}, "conversation"),
        ("responses", {"background": True}, "background"),
        ("responses", {"previous_response_id": "resp_0"}, "previous_response_id"),
        ("responses", {"input": None, "prompt": {"id": "p"}}, "input"),
        ("responses", {"input": [{"type": "item_reference", "id": "m"}, ASKED]}, "item_reference"),
        ("anthropic", {"thread": {"type": "create"}}, "thread"),
        ("openai", {"messages": [ASKED, {"role": "function", "content": "7"}]}, "messages[1]"),
    ],
)
@pytest.mark.parametrize("named", [True, False], ids=["named", "unnamed"])
def test_what_cannot_be_fitted_passes_as_it_came(new_chat, endpoint, name, named, fields, reason):
    response = new_chat(session=name if named else None).add(ASK).post(fields)
    (request,) = endpoint.requests
    assert request.raw == response.request.content and response.status_code == request.status
    assert response.headers["x-clawvm-not-fitted"] == reason


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
@pytest.mark.parametrize("path", ["/v1/files/ft:a%2Fb?x=1", "/v1/responses/resp_1"])
def test_another_route_passes_without_our_token(send, endpoint, method, path):
    headers = {"authorization": f"Bearer {token('agent')}", "api-key": "theirs"}
    response = send(method, path, headers=headers, content=BINARY)
    assert (response.content, response.headers["content-type"]) == (BINARY, "audio/wav")
    (request,) = endpoint.requests
    assert (request.method, request.path, request.raw) == (method, path, BINARY)
    assert request.headers["api-key"] == "theirs" and token("agent") not in str(request.headers)


def test_the_sdk_uploads_a_file_and_embeds(chat, endpoint):
    answer = json.dumps({"id": "f1", "data": [{"index": 0, "embedding": [0.5]}]}).encode()
    reply = Reply(events=[answer], headers={"content-type": "application/json"})
    endpoint.other_routes = lambda _: reply
    assert chat.client.files.create(file=("a.bin", BINARY), purpose="batch").id == "f1"
    assert BINARY in endpoint.requests[0].raw
    assert chat.client.embeddings.create(model="e", input="Hi").data[0].embedding == [0.5]


def test_a_reply_passes_as_it_arrives_and_breaks_off_with_the_upstream(chat, endpoint):
    seen = threading.Event()
    reply = Reply(events=[b"one", b"two"], hold=lambda: asyncio.to_thread(seen.wait, 60))
    reply.cut_after, endpoint.other_routes = 1, lambda _: reply
    with chat.services[0]().stream("POST", "/v1/audio/speech", headers=chat.headers) as response:
        pieces = response.iter_bytes()
        assert next(pieces) == b"one"
        seen.set()
        with pytest.raises(httpx.RemoteProtocolError):
            next(pieces)


def test_another_route_needs_an_agents_token(send, endpoint):
    ours = {"authorization": f"Bearer {token('agent')}"}
    assert send("GET", "/v1/files", None, ours).status_code == 401
    assert send("GET", "/v1/files", "read").status_code == 403
    assert not endpoint.requests


def test_the_services_own_folders_never_pass(send, endpoint):
    paths = send("GET", "/openapi.json").json()["paths"]
    for folder in {path.split("/")[2] for path in paths if path.startswith("/v1/")}:
        response = send("PUT", f"/v1/{folder}/no/such/route/here/at/all")
        assert response.json()["code"] == "NOT_FOUND"
    assert send("GET", "/v2/files").status_code == 404 and not endpoint.requests


@pytest.mark.parametrize("up", ["..", "%2e%2E", "a%2F..%2F..", "%252e%252e", "..%5C", "..;", "..#"])
def test_no_path_leaves_the_upstreams_base(replicas, endpoint, up):
    # Other clients would resolve the dots themselves.
    connection = HTTPConnection("127.0.0.1", replicas[0].port, timeout=20)
    connection.request("GET", f"/v1/{up}/requests", headers={"x-clawvm-token": token("agent")})
    assert connection.getresponse().status == 404 and not endpoint.requests
    connection.close()


def test_a_websocket_is_told_to_use_http(send, endpoint):
    upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
    assert send("GET", "/v1/responses", headers=upgrade).status_code == 426
    assert not endpoint.requests


@each_api
@pytest.mark.parametrize("encoding", COMPRESS)
def test_a_compressed_request_is_fitted(chat, endpoint, encoding):
    raw = json.dumps(chat.add(ASK).options | chat.history).encode()
    response = chat.post(content=COMPRESS[encoding](raw), headers={"content-encoding": encoding})
    assert response.status_code == 200 and "x-clawvm-session" in response.headers
    (request,) = endpoint.requests
    assert ASK in shown(request) and "content-encoding" not in request.headers


@pytest.mark.parametrize("encoding", COMPRESS)
def test_an_upload_that_is_cut_short_is_refused(send, endpoint, encoding):
    whole = COMPRESS[encoding](str(list(range(9_999))).encode())
    headers = {"content-encoding": encoding, "content-type": "application/octet-stream"}
    response = send("POST", "/v1/files", headers=headers, content=whole[: len(whole) // 2])
    assert response.status_code == 400 and not endpoint.requests


@pytest.mark.parametrize("encoding", COMPRESS)
def test_the_limits_hold_after_decompression(chat, endpoint, encoding):
    compress = COMPRESS[encoding]
    for content, status, says in [
        (compress(b" " * (2**25 + 1)), 413, "bytes"),
        (compress(b"[" * 500 + b"]" * 500), 413, "nested"),
        (b"\xff not compressed", 400, "not valid"),
        (compress(str(list(range(999))).encode())[:200], 400, "not valid"),
    ]:
        response = chat.post(content=content, headers={"content-encoding": encoding})
        assert response.status_code == status
        assert says in error_of("openai", response.json())["message"]
    assert not endpoint.requests


def test_an_unknown_encoding_is_refused(chat):
    response = chat.add(ASK).post(headers={"content-encoding": "lzma"})
    assert response.status_code == 415 and "zstd" in response.headers["accept-encoding"]
