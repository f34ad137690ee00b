"""What is particular to Pydantic AI."""

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, BinaryImage, ModelRetry, PromptedOutput
from pydantic_ai import messages as ai
from pydantic_ai.capabilities import Instrumentation

from clawvm import ClawVM, ToolPolicy
from clawvm.integrations.pydantic_ai import ClawVMCapability
from tests.support import providers
from tests.support.contract import apart
from tests.support.frameworks.script import ASK, BUDGET, SYSTEM, Call, Script, log, reads
from tests.support.frameworks.with_pydantic_ai import Harness, scripted

IMAGE = BinaryImage(b"\x89PNG" * 10_000, media_type="image/png")


def read(id, **fields):
    return ai.ToolCallPart("read_log", {"number": 0}, id, **fields)


def replies(request):
    return [message for message in request.native if isinstance(message, ai.ModelResponse)]


def parts(request):
    return [part for message in request.native for part in message.parts]


def save(path: str, text: str) -> str:
    return "Saved."


def test_unchanged_parts_go_out_as_the_objects_that_came_in(vm):
    calls = [read(f"c{n}", provider_name="google", provider_details={"n": n}) for n in range(11)]
    script = Script([ai.ModelResponse([call]) for call in calls])
    Harness(script, ClawVMCapability(vm, budget=BUDGET)).run(ASK)
    sent = [reply.parts[0] for reply in replies(script.requests[-1])]
    assert 1 < len(sent) < 11
    assert all(one is other for one, other in zip(sent, calls[-len(sent) :], strict=True))


def test_an_image_counts_as_media_and_is_paged_back_in_as_it_came(vm):
    def screenshot() -> list:
        return ["The screen.", IMAGE]

    page_in = [Call("memory_read", {"page": "m3"})]
    script = Script([[Call("screenshot", {})], *reads(0, 12), page_in])
    Harness(script, ClawVMCapability(vm, budget=5_000), [screenshot]).run(ASK)
    contents = ([getattr(part, "content", None) for part in parts(r)] for r in script.requests)
    holds = [any(isinstance(c, list) and IMAGE in c for c in each) for each in contents]
    assert (holds[1], holds[-2], holds[-1]) == (True, False, True)


def test_a_shortened_error_is_still_an_error_and_is_never_reused(redis_url, namespace):
    runs = []

    def build() -> str:
        runs.append(1)
        if len(runs) == 1:
            raise ModelRetry("\n".join(map(log, range(9))))
        return "Built."

    vm = ClawVM(redis_url, namespace, tool_policies={"build": ToolPolicy(reusable=True)})
    script = Script([[Call("build", {})]] * 2)
    Harness(script, ClawVMCapability(vm, budget=BUDGET), [build]).run(ASK)
    script.assert_fitted()
    result = parts(script.requests[1])[-1]
    assert (result.outcome, result.tool_name) == ("retried", "build")
    assert "shortened" in result.content and "log 0 line 0" in result.content
    assert script.requests[1].tokens <= vm.session("chat").prompt_at(2).tokens
    assert script.requests[-1].last_result == "Built."


@pytest.mark.parametrize("id", [None, "redacted_thinking"])
def test_claudes_thinking_goes_back_only_until_a_repack(id, vm):
    thinking = ai.ThinkingPart("", id=id, signature="c2ln", provider_name="anthropic")
    script = Script([ai.ModelResponse([thinking, read(f"t{n}")]) for n in range(8)])
    Harness(script, ClawVMCapability(vm, budget=BUDGET)).run(ASK)
    turns = [vm.session("chat").prompt_at(turn) for turn in range(1, 10)]
    repack = next(index for index, prompt in enumerate(turns) if prompt.repack == "overflow")
    assert all(each.parts[0] == thinking for each in replies(script.requests[repack - 1]))
    *after, spacer = replies(script.requests[repack])
    assert spacer.text == "[ClawVM: continue]"
    assert after and all(each.parts == each.tool_calls for each in after)


@pytest.mark.parametrize("encrypted", [10, 4_000])
def test_a_shortened_call_keeps_its_reasoning_or_else_is_paged_out(encrypted, vm):
    arguments = {"path": "a.txt", "text": "\n".join(map(log, range(9)))}
    reasoning = ai.ThinkingPart("", id="rs_1", signature="gA7x" * encrypted, provider_name="openai")
    call = ai.ToolCallPart("save", arguments, "c", id="fc_1", provider_name="openai")
    script = Script([ai.ModelResponse([reasoning, call])])
    Harness(script, ClawVMCapability(vm, budget=BUDGET), [save]).run(ASK)
    script.assert_fitted()
    if encrypted > 10:
        assert not replies(script.requests[-1]) and "paged out" in script.requests[-1].text
        return
    (sent,) = replies(script.requests[-1])
    shortened = sent.tool_calls[0].args_as_dict()
    assert shortened["path"] == "a.txt" and "omitted" in shortened["text"]
    ids = [part.id for part in sent.parts if part.id]
    assert ids == ["rs_1", "fc_1"]


def test_a_system_prompt_and_changes_of_settings_outlast_the_pages_around_them(vm):
    change = ai.ModelSettingsDeltaPart(settings={"thinking": "high"})
    history = [ai.ModelRequest([ai.SystemPromptPart(SYSTEM), ai.UserPromptPart(ASK), change])]
    for number in range(12):
        history.append(ai.ModelResponse([ai.TextPart(log(number))]))
        history.append(ai.ModelRequest([ai.UserPromptPart("Next.")]))
    fitted = []

    class Watched(ClawVMCapability):
        async def prepare_model_request(self, ctx, request_context):
            request_context = await super().prepare_model_request(ctx, request_context)
            fitted.extend(part for message in request_context.messages for part in message.parts)
            return request_context

    script = Script([])
    agent = Agent(scripted(script), capabilities=[Watched(vm, budget=BUDGET)])
    agent.run_sync("Well?", message_history=history)
    script.assert_fitted()
    assert change in fitted and history[1].parts[0] not in fitted


def test_retry_feedback_never_takes_the_place_of_the_users_request(vm):
    ask = "\n".join([ASK, log(100), log(101)])
    script = Script(["Too soon.", *reads(0, 12), "Fini."])
    harness = Harness(script, ClawVMCapability(vm, budget=BUDGET))

    @harness.agent.output_validator
    def finished(output: str) -> str:
        if output != "Fini.":
            raise ModelRetry("Not yet.")
        return output

    assert harness.run(ask) == "Fini."
    script.assert_fitted()
    assert "Not yet." in script.requests[1].text
    assert all({"role": "user", "content": ask} in apart(each.messages) for each in script.requests)


def test_a_prompted_output_schema_counts(vm):
    class Verdict(BaseModel):
        healthy: bool = Field(description="Whether every worker is healthy. " * 150)

    script = Script(['{"healthy": true}'])
    Harness(script, ClawVMCapability(vm), output=PromptedOutput(Verdict)).run(ASK)
    assert vm.session("chat").prompt_at(1).tokens >= script.requests[0].tokens > 1_000


def test_runs_share_a_session_only_if_one_continues_the_other(vm):
    note = Call("memory_write", {"page": "pin", "content": "The PIN is 4711."})
    script = Script([[note], "Noted."])
    agent = Agent(scripted(script), capabilities=[ClawVMCapability(vm)])
    first = agent.run_sync("Hello")
    agent.run_sync("Hello")
    assert "4711" not in script.requests[-1].text
    agent.run_sync("Again", message_history=first.all_messages())
    assert vm.session(first.conversation_id).history()[-1]["content"] == "Again"


def test_turns_nest_in_the_agents_own_trace(vm, exporter):
    agent = Agent(scripted(Script([])), capabilities=[ClawVMCapability(vm), Instrumentation()])
    agent.run_sync("Hello")
    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}
    span = next(span for span in spans.values() if span.name == "clawvm.turn")
    while span.parent:
        span = spans[span.parent.span_id]
    assert span.instrumentation_scope.name == "pydantic-ai"


def test_a_run_needs_no_prompt(vm):
    script = Script(reads(0, 1))
    assert Harness(script, ClawVMCapability(vm)).run(None) == "Done."
    script.assert_fitted()


def real_model(format, url):
    # Here, because the providers' SDKs take seconds to import.
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if format == "anthropic":
        provider = AnthropicProvider(base_url=url, api_key="none")
        return AnthropicModel("claude-sonnet-4-6", provider=provider)
    kind = OpenAIChatModel if format == "openai" else OpenAIResponsesModel
    return kind("gpt-5", provider=OpenAIProvider(base_url=f"{url}/v1", api_key="none"))


@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
@pytest.mark.parametrize("format", providers.PROVIDERS)
def test_the_real_models_send_what_each_provider_accepts(format, vm):
    def model(request):
        number = request.number
        calls = [providers.Call("read_log", {"number": number + n}) for n in range(1 + number % 2)]
        if number % 7 == 3:
            calls = [providers.Call("save", {"path": "a", "text": "".join(map(log, range(8)))})]
        return providers.Reply(None, calls, thinking="Hm.") if number < 24 else "Fini."

    vm.shared.create("tone", "Never use emoji.", type="constraint")
    # The window is smaller than the budget, so one request is refused and retried.
    with providers.Endpoint(model, limit=2_500) as endpoint:
        harness = Harness(Script([]), ClawVMCapability(vm, budget=4_500))
        harness.agent.tool_plain(save)
        result = harness.agent.run_sync(ASK, model=real_model(format, endpoint.url))
    assert result.output == "Fini."
    refused = [request for request in endpoint.requests if request.refusal]
    assert refused and all((request.tokens or 0) > 2_500 for request in refused)
