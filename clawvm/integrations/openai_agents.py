"""A stand-in for the OpenAI Agents SDK's `Runner` that fits every model call.

Only a `Model` sees a whole request, and only the runner sees which conversation it belongs to. So
each run gets a `RunConfig` whose model fits a call and hands it to the agent's own. No agent is
changed or cloned: handoffs, `last_agent` and a saved `RunState` all go by their identity.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar, Unpack
from uuid import uuid4

from clawvm.client.aio import AsyncClawVM
from clawvm.client.sync import ClawVM
from clawvm.core.errors import InvalidInputError
from clawvm.core.extras import needs_extra
from clawvm.engine.model_call import ModelCall
from clawvm.integrations._binding import (
    DEGRADED,
    Binding,
    Name,
    NameOf,
    SessionOptions,
    SubSession,
)

with needs_extra("openai-agents", "This adapter"):
    import agents
    from agents.lifecycle import RunHooksBase
    from agents.models._run_context import get_model_run_owner
    from agents.run_config import CallModelData, ModelInputData, RunOptions
    from agents.run_internal.turn_preparation import get_model_settings

    from clawvm.integrations._openai_agents_turn import AgentTurn

__all__ = ["ClawVMRunner", "degraded"]

C = TypeVar("C")
R = TypeVar("R", bound=agents.result.RunResultBase)
_Input: TypeAlias = str | list[agents.TResponseInputItem] | agents.RunState[C]

_MARKS = "_clawvm_marks"
_SERVER_HISTORY = ("previous_response_id", "auto_previous_response_id", "conversation_id")
_STREAM_OPENERS = ("response.created", "response.in_progress")
_STREAM_FAILURES = ("error", "response.error", "response.failed")


class ClawVMRunner:
    """Runs agents as `agents.Runner` does, fitting every model call. Make one and share it.

    Args:
        vm: The client. None makes a `ClawVM()`.
        session: The session's id, or a function from the run's `context` to one. None means the
            id of the run's `agents.Session`, or else a new one for each run.
        user: Whose session it is, or a function from the run's `context` to that.
        budget: Input tokens for each model call.
        options: The other arguments of `ClawVM.session`.
    """

    def __init__(
        self,
        vm: ClawVM | AsyncClawVM | None = None,
        *,
        session: NameOf[Any] = None,
        user: NameOf[Any] = None,
        budget: int | None = None,
        **options: Unpack[SessionOptions],
    ) -> None:
        vm = ClawVM() if vm is None else vm
        Binding(vm, session, user, budget, options, "responses")  # Reports a bad argument now.
        without: SessionOptions = {**options, "memory_tools": False}
        self._bindings = _Bindings(
            session,
            usual=Binding(vm, None, user, budget, options, "responses"),
            without_tools=Binding(vm, None, user, budget, without, "responses"),
        )

    async def run(
        self, starting_agent: agents.Agent[C], input: _Input[C], **options: Unpack[RunOptions[C]]
    ) -> agents.RunResult:
        run, fitted = self._fitted(options)
        return run.marked(await agents.Runner.run(starting_agent, input, **fitted))

    def run_sync(
        self, starting_agent: agents.Agent[C], input: _Input[C], **options: Unpack[RunOptions[C]]
    ) -> agents.RunResult:
        run, fitted = self._fitted(options)
        return run.marked(agents.Runner.run_sync(starting_agent, input, **fitted))

    def run_streamed(
        self, starting_agent: agents.Agent[C], input: _Input[C], **options: Unpack[RunOptions[C]]
    ) -> agents.RunResultStreaming:
        run, fitted = self._fitted(options)
        return run.marked(agents.Runner.run_streamed(starting_agent, input, **fitted))

    def _fitted(self, options: RunOptions[C]) -> tuple[_RunModel, dict[str, Any]]:
        _refuse_server_history(options)
        run = _RunModel(self._bindings, options)
        config = replace(run.config, model=run, call_model_input_filter=run.begin_call)
        return run, {**options, "run_config": config, "hooks": run.hooks}


def degraded(result: agents.result.RunResultBase) -> dict[str, Any] | None:
    """Return the mark of a run that has called a model while Redis was down, or else None."""
    marks: dict[str, dict[str, Any]] = getattr(result, _MARKS, {})
    return marks.get(DEGRADED)


@dataclass(frozen=True)
class _Bindings:
    """A runner's arguments, which all its runs share."""

    session: NameOf[Any]
    usual: Binding[Any]
    without_tools: Binding[Any]


@dataclass
class _Call:
    """What the SDK knows about a model call, but does not tell the model."""

    agent: agents.Agent[Any]
    context: Any
    model: agents.Model
    nested: bool = True
    """Whether an agent that runs as a tool makes it. Its run inherits our `RunConfig`."""
    turn: AgentTurn | None = None


_call: ContextVar[_Call] = ContextVar("clawvm_model_call")


class _RunModel(agents.Model):
    """The model of one run, for all its agents."""

    def __init__(self, bindings: _Bindings, options: RunOptions[Any]) -> None:
        self._bindings, self._stored = bindings, options.get("session")
        given = options.get("run_config") or {}
        self.config = given if isinstance(given, agents.RunConfig) else agents.RunConfig(**given)
        # The SDK closes a provider that it made, but it takes this one for the caller's.
        self._owns_provider = isinstance(given, dict) and "model_provider" not in given
        self.hooks = _marking_own_calls(options.get("hooks") or agents.RunHooks())
        self._name: Name = None
        self._nested: dict[object, SubSession] = {}
        self._models: dict[int, agents.Model] = {}
        self._marks: dict[str, Any] = {}

    def marked(self, result: R) -> R:
        """Let `degraded` read this run's marks. A streamed run adds to them as it goes."""
        setattr(result, _MARKS, self._marks)
        return result

    async def begin_call(self, data: CallModelData[Any]) -> ModelInputData:
        theirs = self.config.call_model_input_filter
        filtered = theirs(data) if theirs else data.model_data
        if inspect.isawaitable(filtered):
            filtered = await filtered
        model = self.config.model or data.agent.model
        if not isinstance(model, agents.Model):
            model = self.config.model_provider.get_model(model)
        self._models[id(model)] = model
        _call.set(_Call(data.agent, data.context, model))
        return filtered

    async def get_response(self, *args: Any, **kwargs: Any) -> agents.ModelResponse:
        turn = self._turn(*args, **kwargs)
        run, call = turn.session.arun, ModelCall(turn.session.ops)
        while True:
            request = await turn.fit()
            self._marks |= turn.session.marks
            try:
                response = await turn.model.get_response(**request)
            except Exception as error:
                if not await run(call.refused(error)):
                    raise
            else:
                await turn.replied(call, response.output, response.usage)
                return response

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        turn = self._turn(*args, **kwargs)
        run, call = turn.session.arun, ModelCall(turn.session.ops)
        while True:
            request = await turn.fit()
            self._marks |= turn.session.marks
            # Positional, as the SDK calls it: a model may have its own names for these.
            events: Any = turn.model.stream_response(
                *[request.pop(name) for name in list(request)[:7]], **request
            )
            items: list[Any] = []
            try:
                async for event in events:
                    if event.type in _STREAM_FAILURES:
                        if await run(call.refused(_failure(event))):
                            break
                    elif event.type == "response.output_item.done":
                        items.append(event.item)
                    elif event.type == "response.completed":
                        await turn.replied(
                            call, event.response.output or items, event.response.usage
                        )
                    if event.type not in _STREAM_OPENERS:
                        call.stop_retrying()  # What the caller has seen cannot be taken back.
                    yield event
                else:
                    return
            except Exception as error:
                if not await run(call.refused(error)):
                    raise
            finally:
                if hasattr(events, "aclose"):
                    await events.aclose()

    def _turn(
        self,
        system_instructions: str | None,
        input: Any,
        model_settings: agents.ModelSettings,
        tools: list[agents.Tool],
        output_schema: agents.AgentOutputSchemaBase | None,
        handoffs: list[agents.Handoff],
        tracing: agents.ModelTracing,
        **rest: Any,
    ) -> AgentTurn:
        call = _call.get()
        if call.turn:  # The SDK's own retry.
            return call.turn
        _refuse_server_history(rest)
        # A memory tool's result would become the final output.
        stops = call.agent.tool_use_behavior == "stop_on_first_tool"
        binding = self._bindings.without_tools if stops else self._bindings.usual
        name = self._session_of(call)
        request = {
            "system_instructions": system_instructions,
            "input": input,
            "model_settings": model_settings,
            "tools": tools,
            "output_schema": output_schema,
            "handoffs": handoffs,
            "tracing": tracing,
            **rest,
        }
        id_ = name.id if isinstance(name, SubSession) else str(name)
        call.turn = AgentTurn(call.model, binding.open(call.context, lambda: name), id_, request)
        # The SDK looks the reply's calls up in this list, which it makes anew for every turn.
        tools[:] = call.turn.answering(tools, binding)
        # The SDK's defaults depend on the model, which it took to be this one.
        own = get_model_settings(
            call.agent,
            self.config,
            call.model,
            prompt=rest["prompt"],
            has_tools=bool(tools or handoffs),
        )
        request["model_settings"] = replace(
            own.resolve(model_settings),
            reasoning=own.reasoning,
            verbosity=own.verbosity,
            tool_choice=model_settings.tool_choice,
        )
        return call.turn

    def _session_of(self, call: _Call) -> Name | SubSession:
        if self._name is None:
            # Not sooner: a conversation that OpenAI stores has no id until it is first read.
            given = self._bindings.session
            if given is not None:
                self._name = given(call.context) if callable(given) else given
            else:
                self._name = (
                    f"run-{uuid4().hex}" if self._stored is None else self._stored.session_id
                )
        if not call.nested:
            return self._name
        name = SubSession(f"{self._name}/{call.agent.name}-{uuid4().hex}", str(self._name))
        return self._nested.setdefault(get_model_run_owner(), name)

    def get_retry_advice(
        self, request: agents.ModelRetryAdviceRequest
    ) -> agents.ModelRetryAdvice | None:
        return _call.get().model.get_retry_advice(request)

    def _supports_default_prompt_cache_key(self) -> bool:
        return bool(getattr(_call.get().model, "_supports_default_prompt_cache_key", bool)())

    async def _cleanup_on_run_end(self, owner: object) -> None:
        for model in list(self._models.values()):
            await model._cleanup_on_run_end(owner)  # noqa: SLF001 - the SDK has no public hook
        if self._nested.pop(owner, None) is None and self._owns_provider:
            await self.config.model_provider.aclose()


def _marking_own_calls(theirs: agents.RunHooks[Any]) -> agents.RunHooks[Any]:
    """Wrap the hooks to mark the model calls that are not a nested run's.

    Hooks, unlike the config, do not pass to nested runs. Nothing else tells those apart.
    """
    if not isinstance(theirs, RunHooksBase):
        return theirs  # For the SDK to refuse.

    async def on_llm_start(*args: Any, **kwargs: Any) -> None:
        _call.get().nested = False
        await theirs.on_llm_start(*args, **kwargs)

    hooks: agents.RunHooks[Any] = agents.RunHooks()
    forwarded = {name: getattr(theirs, name) for name in dir(hooks) if name.startswith("on_")}
    vars(hooks).update(forwarded, on_llm_start=on_llm_start)
    return hooks


def _failure(event: Any) -> Exception:
    """Make an error of a stream's failure event, which the SDK raises only later."""
    error = event.response.error if event.type == "response.failed" else event
    return agents.ModelBehaviorError(str(error))


def _refuse_server_history(arguments: Any) -> None:
    for name in _SERVER_HISTORY:
        if arguments.get(name):
            raise InvalidInputError(
                f"With {name}, OpenAI's server holds the history, so ClawVM cannot fit it. Pass "
                "session=SQLiteSession(...) or another of the SDK's sessions instead."
            )
