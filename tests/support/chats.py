"""A client of any API on its unmodified SDK, which knows only a base URL and headers."""

import json
from functools import cache

import anthropic
import openai
import pytest

from tests.support.histories import words
from tests.support.providers import MODEL, Call, Reply
from tests.support.providers.common import strings_of
from tests.support.providers.responses import items_of
from tests.support.service import token

BUDGET = 4_000
KEY = "sk-provider-5b1e0c7d9a3f4e21"
RULE = "You are a careful agent. Never deploy on Fridays."
ASK = "Find out why order 17 was refunded twice."
# The first message after the system text.
ASK_PAGE = "m1"
PROVIDERS = ("openai", "anthropic")
SDK_ERRORS = (openai.APIError, anthropic.APIError)
STATUS_ERRORS = (openai.APIStatusError, anthropic.APIStatusError)

each_provider = pytest.mark.parametrize("provider", PROVIDERS)
each_api = pytest.mark.parametrize("provider", [*PROVIDERS, "responses"])
each_mode = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])

_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = {
    "openai": [{"type": "function", "function": {"name": "read_file", "parameters": _SCHEMA}}],
    "anthropic": [{"name": "read_file", "input_schema": _SCHEMA}],
    "responses": [{"type": "function", "name": "read_file", "parameters": _SCHEMA}],
}
ROUTES = {
    "openai": "/v1/chat/completions",
    "anthropic": "/v1/messages",
    "responses": "/v1/responses",
}


def read(page=ASK_PAGE, id=None):
    return Call("memory_read", {"page": page}, id)


def reading(request):
    """A model that thinks, and reads one more file."""
    call = Call("read_file", {"path": f"file_{request.number}"})
    return Reply(calls=[call], thinking=words(20, request.number))


def file_text(path):
    return f"{path} begins\n{words(300, path)}\n{path} ends"


def shown(request):
    """All the text that a request showed the model."""
    system = request.body.get("system") or request.body.get("instructions")
    return "\n".join(strings_of([system, messages_of(request)]))


def messages_of(request):
    return items_of(request.body) if request.format == "responses" else request.body["messages"]


def tool_names(request):
    return [tool.get("function", tool)["name"] for tool in request.body.get("tools", ())]


def results_in(request):
    """The text of each tool result in a request, by the id of its call."""
    found = {}
    for message in messages_of(request):
        if message.get("type") == "function_call_output":
            found[message["call_id"]] = "\n".join(strings_of(message["output"]))
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        for item in (message, *blocks):
            if call_id := item.get("tool_call_id") or item.get("tool_use_id"):
                found[call_id] = "\n".join(strings_of(item["content"]))
    return found


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key != "cache_control"}
    return [unmarked(item) for item in value] if isinstance(value, list) else value


@cache
def _sdk(provider):
    # One for all, as each new one loads the certificate store.
    sdk = anthropic.Anthropic if provider == "anthropic" else openai.OpenAI
    return sdk(api_key=KEY, base_url="http://127.0.0.1", max_retries=0, timeout=60)


def sdk(provider, url, key=KEY, headers=None):
    base_url = url if provider == "anthropic" else f"{url}/v1"
    return _sdk(provider).with_options(base_url=base_url, api_key=key, default_headers=headers)


class Chat:
    """Sends its whole history each time, to each of `services` in turn."""

    def __init__(
        self, provider, services, stream=False, *, session=None, caller="agent", user=None, key=KEY
    ):
        self.provider, self.stream, self.key = provider, stream, key
        own = {"Token": caller and token(caller), "Session": session, "User": user}
        self.headers = {f"X-ClawVM-{name}": value for name, value in own.items() if value}
        self.services, self.sent = services, 0
        self.options = {"model": MODEL, "tools": TOOLS[provider]}
        self.messages = []
        if provider == "openai":
            self.messages.append({"role": "system", "content": RULE})
        elif provider == "responses":
            self.options["instructions"] = RULE
        else:
            self.options |= {"system": RULE, "max_tokens": 2_000}

    @property
    def client(self):
        url = self.services[self.sent % len(self.services)].url
        return sdk(self.provider, url, self.key, self.headers)

    @property
    def history(self):
        return {"input" if self.provider == "responses" else "messages": self.messages}

    @property
    def api(self):
        if self.provider == "responses":
            return self.client.responses
        return self.client.chat.completions if self.provider == "openai" else self.client.messages

    def add(self, text):
        self.messages.append({"role": "user", "content": text})
        return self

    def say(self, text=ASK, **options):
        return self.add(text).send(**options)

    def send(self, **options):
        """Keeps the reply as the SDK gave it, and returns the whole response."""
        api, request = self.api, self.options | self.history | options
        self.sent += 1
        self.response = (self._streamed if self.stream else self._plain)(api, request)
        if self.provider == "openai":
            message = self.response.choices[0].message
            self.messages.append(message)
            self.text, self.stop = message.content or "", self.response.choices[0].finish_reason
            self.calls = [
                Call(c.function.name, json.loads(c.function.arguments), c.id)
                for c in message.tool_calls or ()
            ]
        elif self.provider == "responses":
            output = self.response.output
            self.messages += [item.to_dict(mode="json", warnings=False) for item in output]
            calls = [item for item in output if item.type == "function_call"]
            self.calls = [Call(c.name, json.loads(c.arguments), c.call_id) for c in calls]
            cut = self.response.incomplete_details
            self.text = self.response.output_text
            self.stop = cut.reason if cut else "tool_calls" if calls else "stop"
        else:
            blocks, self.stop = self.response.content, self.response.stop_reason
            self.messages.append({"role": "assistant", "content": blocks})
            self.text = "".join(b.text for b in blocks if b.type == "text")
            self.calls = [Call(b.name, b.input, b.id) for b in blocks if b.type == "tool_use"]
        return self.response

    def answer(self, run=file_text):
        """Add the results of the last reply's calls."""
        results = [(call.id, run(**call.arguments)) for call in self.calls]
        if self.provider == "openai":
            self.messages += [{"role": "tool", "tool_call_id": i, "content": t} for i, t in results]
        elif self.provider == "responses":
            kind = {"type": "function_call_output"}
            self.messages += [kind | {"call_id": i, "output": t} for i, t in results]
        else:
            blocks = [{"type": "tool_result", "tool_use_id": i, "content": t} for i, t in results]
            self.messages.append({"role": "user", "content": blocks})
        return self

    @property
    def session(self):
        return self.response_headers["x-clawvm-session"]

    @property
    def usage(self):
        """The last response's input and output tokens."""
        usage = self.response.usage
        if self.provider == "openai":
            assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens
            return usage.prompt_tokens, usage.completion_tokens
        if self.provider == "responses":
            assert usage.total_tokens == usage.input_tokens + usage.output_tokens
            return usage.input_tokens, usage.output_tokens
        cached = usage.cache_creation_input_tokens + usage.cache_read_input_tokens
        return usage.input_tokens + cached, usage.output_tokens

    def post(self, body=None, content=None, headers=None):
        """The same request without an SDK, to see what is on the wire."""
        if content is None:
            whole = self.options | self.history | {"stream": self.stream} | (body or {})
            content = json.dumps(whole, default=lambda model: model.to_dict(mode="json"))
        own = {"x-api-key": self.key, "anthropic-version": "2023-06-01"}
        own = {"authorization": f"Bearer {self.key}"} if self.provider != "anthropic" else own
        own |= self.headers | {"content-type": "application/json"} | (headers or {})
        return self.services[0]().post(ROUTES[self.provider], content=content, headers=own)

    def _plain(self, api, request):
        raw = api.with_raw_response.create(**request)
        self.response_headers = raw.headers
        return raw.parse()

    def _streamed(self, api, request):
        if self.provider == "anthropic":
            with api.stream(**request) as stream:
                self.response_headers = stream.response.headers
                return stream.get_final_message()
        if self.provider == "responses":
            with api.stream(**request) as stream:
                raw = stream._response  # noqa: SLF001
                self.response_headers = raw.headers
                *_, last = stream
                if last.type == "response.failed":
                    error = last.response.error
                    raise openai.APIError(error.message, raw.request, body=None)
                return last.response
        # The SDK's accumulator, without the `stream` helper's demand for strict tools.
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        with api.create(**request, stream=True, stream_options={"include_usage": True}) as stream:
            self.response_headers = stream.response.headers
            for chunk in stream:
                state.handle_chunk(chunk)
        return state.get_final_completion()


def events_of(response):
    """The data of each event, with OpenAI's last one as the text that it is."""
    lines = [line[5:].strip() for line in response.text.split("\n") if line.startswith("data:")]
    return [line if line == "[DONE]" else json.loads(line) for line in lines]


def assert_one_stream(provider, events):
    """One beginning, one end, and indices that count from zero without gaps."""
    if provider == "openai":
        *chunks, done = events
        assert done == "[DONE]" and len({chunk["id"] for chunk in chunks}) == 1
        choices = [choice for chunk in chunks for choice in chunk["choices"]]
        assert [c for c in choices if c.get("finish_reason")] == choices[-1:]
        assert sum("role" in choice["delta"] for choice in choices) == 1
        calls = [call for choice in choices for call in choice["delta"].get("tool_calls") or ()]
        opened = [call["index"] for call in calls if "id" in call]
        assert opened == list(range(len(opened))) == sorted({call["index"] for call in calls})
        return
    if provider == "responses":
        kinds = [event["type"] for event in events]
        assert kinds[0] == "response.created" and kinds.count("response.created") == 1
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        responses = [event["response"] for event in events if "response" in event]
        assert len({response["id"] for response in responses}) == 1
        assert [r for r in responses if r["status"] != "in_progress"] == [events[-1]["response"]]
        added = [event for event in events if event["type"] == "response.output_item.added"]
        assert [event["output_index"] for event in added] == list(range(len(added)))
        for event in (event for event in events if "item_id" in event):
            assert added[event["output_index"]]["item"]["id"] == event["item_id"]
        done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        assert done == responses[-1]["output"]
        assert len(done) == len(added) or kinds[-1] == "response.failed"
        return
    start, *inner, delta, stop = (event for event in events if event["type"] != "ping")
    kinds = start["type"], delta["type"], stop["type"]
    assert kinds == ("message_start", "message_delta", "message_stop")
    index, is_open = 0, False
    for event in inner:
        assert event["index"] == index and is_open == (event["type"] != "content_block_start")
        is_open = event["type"] != "content_block_stop"
        index += not is_open
    assert not is_open


def error_of(provider, body):
    """The inner error of a body, which must have this provider's shape."""
    error = body["error"]
    assert isinstance(error["message"], str) and isinstance(error["type"], str)
    if provider == "anthropic":
        assert body["type"] == "error"
    else:
        assert {"param", "code"} <= error.keys() and "type" not in body
    return error
