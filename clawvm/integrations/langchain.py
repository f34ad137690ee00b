"""ClawVM for LangChain agents and LangGraph nodes."""

from __future__ import annotations

import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

from clawvm.client.aio import AsyncClawVM
from clawvm.client.sync import ClawVM
from clawvm.core.extras import needs_extra
from clawvm.engine.model_call import ModelCall
from clawvm.formats.base import Json, ToolSpec
from clawvm.formats.stops import discards_calls
from clawvm.integrations._binding import (
    NOT_RUN,
    Binding,
    BoundSession,
    NameOf,
    SessionOptions,
    SubSession,
    as_refusal,
    model_name,
)
from clawvm.integrations._entries import failed_last_time, jsonable, restore, tool_schema
from clawvm.store.effects import Op
from clawvm.turn.render.prompt import Prompt

with needs_extra("langchain", "This adapter"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
    from langchain_core.exceptions import ContextOverflowError
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime
    from langgraph.runtime import Runtime, get_runtime
    from langgraph.types import Command

    from clawvm.integrations._langchain_messages import to_entries, to_message

__all__ = ["ClawVMMiddleware"]

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]
_Result = ToolMessage | Command[Any]
_SESSION_KEY = "clawvm_session"


class ClawVMMiddleware(AgentMiddleware[Any, Any, Any]):
    """Fits every model call to the budget, and gives the model the memory tools.

    Put it last in `middleware`, so that it counts what the others add.
    """

    def __init__(
        self,
        vm: ClawVM | AsyncClawVM | None = None,
        *,
        session: NameOf[Runtime[Any]] = None,
        user: NameOf[Runtime[Any]] = None,
        budget: int | None = None,
        **options: Unpack[SessionOptions],
    ) -> None:
        """Make the middleware. The arguments after `vm` are those of `ClawVM.session`.

        Args:
            vm: None makes a `ClawVM()`. An `AsyncClawVM` serves only async runs.
            session: An id, or a function from the `Runtime` to one. None is the `thread_id`.
            user: An id, or a function from the `Runtime` to one.
        """
        self._binding: Binding[Runtime[Any]] = Binding(vm, session, user, budget, options)
        self.tools = [self._tool(spec) for spec in self._binding.tools]

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        step = _Step(self._binding, self.tools, request)
        run, call = step.session.run, ModelCall(step.session.ops)
        while True:
            fitted = step.fitted(run(step.assemble()))
            try:
                response = handler(fitted)
            except Exception as error:
                if not run(call.refused(_refusal(error))):
                    raise
            else:
                run(call.replied(_input_tokens(response)))
                return step.marked(response)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        step = _Step(self._binding, self.tools, request)
        run, call = step.session.arun, ModelCall(step.session.ops)
        while True:
            fitted = step.fitted(await run(step.assemble()))
            try:
                response = await handler(fitted)
            except Exception as error:
                if not await run(call.refused(_refusal(error))):
                    raise
            else:
                await run(call.replied(_input_tokens(response)))
                return step.marked(response)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        call = request.tool_call
        if self._may_reuse(request):
            session, among = self._for_tool(request.state)
            if text := session.answer(call["name"], call["args"], among):
                return ToolMessage(text, tool_call_id=call["id"], name=call["name"])
        return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        call = request.tool_call
        if self._may_reuse(request):
            session, among = self._for_tool(request.state)
            if text := await session.aanswer(call["name"], call["args"], among):
                return ToolMessage(text, tool_call_id=call["id"], name=call["name"])
        return await handler(request)

    def _may_reuse(self, request: ToolCallRequest) -> bool:
        name, arguments = request.tool_call["name"], request.tool_call["args"]
        return name in self._binding.reusable and not failed_last_time(
            to_entries(_messages(request.state)), name, arguments
        )

    def _tool(self, spec: ToolSpec) -> BaseTool:
        def run(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str | None:
            if _is_discarded(runtime.state):
                return NOT_RUN
            session, among = self._for_tool(runtime.state)
            return session.answer(spec.name, arguments, among)

        async def arun(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str | None:
            if _is_discarded(runtime.state):
                return NOT_RUN
            session, among = self._for_tool(runtime.state)
            return await session.aanswer(spec.name, arguments, among)

        return StructuredTool(
            name=spec.name,
            description=spec.description,
            args_schema=jsonable(spec.parameters),
            func=run,
            coroutine=arun,
        )

    def _for_tool(self, state: Any) -> tuple[BoundSession, int]:
        messages, runtime = _messages(state), _runtime()
        reply = _last_reply(messages)
        session = self._binding.open(runtime, lambda: _thread(runtime) or _run(messages))
        return session, self._binding.among(call["name"] for call in reply.tool_calls)


class _Step:
    """One request of an agent, between LangChain's form and the session's."""

    def __init__(
        self, binding: Binding[Runtime[Any]], ours: Sequence[BaseTool], request: _Request
    ) -> None:
        self._request, self._ours = request, ours
        self._run: str | None = None
        system = [request.system_message] if request.system_message else []
        self._messages = [*system, *request.messages]  # Entries do not keep them alive.
        self._entries = to_entries(self._messages)
        # `assemble` adds the memory tools to the count.
        tools = [tool for tool in request.tools if all(tool is not t for t in ours)]
        self._tools = [
            *map(_schema, tools),
            *_output_schemas(request.response_format),
        ]
        runtime = request.runtime or _runtime()
        self.session = binding.open(runtime, lambda: _thread(runtime) or self._of_run())

    def assemble(self) -> Op[Prompt]:
        messages, model = [entry.message for entry in self._entries], self._request.model
        return self.session.ops.assemble(messages, tools=self._tools, model=model_name(model))

    def fitted(self, prompt: Prompt) -> _Request:
        messages: list[Any] = [to_message(each) for each in restore(self._entries, prompt.messages)]
        system = messages.pop(0) if self._request.system_message else None
        tools = self._request.tools
        if len(prompt.tools) == len(self._tools):  # There is no room for the memory tools.
            tools = [tool for tool in tools if all(tool is not t for t in self._ours)]
        return self._request.override(system_message=system, messages=messages, tools=tools)

    def marked(self, response: _Response) -> _Response:
        """Say in the reply if it is degraded, and give a run without a thread its session's id."""
        marks = self.session.marks | ({} if self._run is None else {_SESSION_KEY: self._run})
        if not marks or not response.result:
            return response
        reply, *rest = response.result
        metadata = reply.response_metadata | marks
        marked = reply.model_copy(update={"response_metadata": metadata})
        return replace(response, result=[marked, *rest])

    def _of_run(self) -> str:
        self._run = _run(self._request.messages)
        return self._run


def _refusal(error: Exception) -> Exception:
    return as_refusal(error, overflow=isinstance(error, ContextOverflowError))


def _runtime() -> Runtime[Any]:
    with suppress(RuntimeError, KeyError):  # Outside a graph there is none.
        return get_runtime() or Runtime()
    return Runtime()


def _thread(runtime: Runtime[Any]) -> str | SubSession | None:
    info = runtime.execution_info
    if info is None or info.thread_id in (None, ""):
        return None
    # A subagent inherits the thread, but has a conversation of its own.
    thread, graph = str(info.thread_id), info.checkpoint_ns.rpartition("|")[0]
    return SubSession(f"{thread}|{graph}", thread) if graph else thread


def _run(messages: Sequence[BaseMessage]) -> str:
    """Name the session of a run without a thread. Message ids cannot, as runs share them."""
    for message in reversed(messages):
        if isinstance(message, HumanMessage):
            break
        if session := message.response_metadata.get(_SESSION_KEY):
            return str(session)
    return f"run-{uuid.uuid4()}"


def _messages(state: Any) -> Sequence[BaseMessage]:
    if isinstance(state, list):
        return state
    return state.get("messages", ()) if isinstance(state, dict) else getattr(state, "messages", ())


def _last_reply(messages: Sequence[BaseMessage]) -> AIMessage:
    return next((m for m in reversed(messages) if isinstance(m, AIMessage)), AIMessage(""))


def _is_discarded(state: Any) -> bool:
    """Tell whether the last reply was refused or cut off. LangChain mends a cut-off call's JSON."""
    reply = _last_reply(_messages(state))
    metadata = reply.response_metadata
    # Bedrock's and Ollama's names for the field, and Gemini's capitals.
    reasons = ("stop_reason", "finish_reason", "stopReason", "done_reason")
    given = [str(metadata[name]).lower() for name in reasons if name in metadata]
    return (
        discards_calls(metadata)
        or any(discards_calls({"stop_reason": why, "finish_reason": why}) for why in given)
        or bool(reply.additional_kwargs.get("refusal"))
    )


def _schema(tool: BaseTool | dict[str, Any]) -> Any:
    if isinstance(tool, dict):
        return jsonable(tool)
    deferred = (getattr(tool, "extras", None) or {}).get("defer_loading")
    return jsonable(convert_to_openai_tool(tool) | ({"defer_loading": True} if deferred else {}))


def _output_schemas(strategy: Any) -> list[Json]:
    """List the output schemas, which take room whether sent as tools or as a response format."""
    if strategy is None:
        return []
    if isinstance(strategy, AutoStrategy | ProviderStrategy):
        strategy = strategy.schema
    specs = (
        strategy if isinstance(strategy, ToolStrategy) else ToolStrategy(strategy)
    ).schema_specs
    # Not `spec.name`, which is random for a schema without a title.
    return [
        tool_schema(
            s.json_schema.get("title", "response_format_0000"), s.description, s.json_schema
        )
        for s in specs
    ]


def _input_tokens(response: _Response) -> int:
    reply = response.result[0] if response.result else None
    if not isinstance(reply, AIMessage) or not reply.usage_metadata:
        return 0
    # With a server-side tool, usage adds up several passes over the request.
    if any(block["type"].startswith("server_tool") for block in reply.content_blocks):
        return 0
    return reply.usage_metadata["input_tokens"]
