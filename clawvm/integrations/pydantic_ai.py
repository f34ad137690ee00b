"""ClawVM for Pydantic AI agents."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import Any, Unpack

from clawvm.client.aio import AsyncClawVM
from clawvm.client.sync import ClawVM
from clawvm.core.extras import needs_extra
from clawvm.engine.model_call import ModelCall
from clawvm.formats.base import Json, ToolSpec
from clawvm.formats.stops import discards_calls
from clawvm.integrations._binding import (
    DEGRADED,
    NOT_RUN,
    Binding,
    BoundSession,
    NameOf,
    SessionOptions,
    as_refusal,
    model_name,
)
from clawvm.integrations._entries import (
    ChatEntry,
    EntryPart,
    failed_last_time,
    jsonable,
    restore,
    tool_schema,
)

with needs_extra("pydantic-ai", "This adapter"):
    from pydantic_ai import AgentRunResult, FunctionToolset, RunContext, Tool, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import (
        ModelContextWindowExceededError,
        RetryModelRequest,
        SkipToolExecution,
    )
    from pydantic_ai.messages import InstructionPart, ModelResponse, ToolCallPart
    from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
    from pydantic_ai.profiles import DEFAULT_PROMPTED_OUTPUT_TEMPLATE
    from pydantic_ai.result import StreamedRunResult, StreamedRunResultSync

    from clawvm.integrations._pydantic_ai_messages import to_entries, to_messages

__all__ = ["ClawVMCapability", "degraded"]


class ClawVMCapability(AbstractCapability[Any]):
    """Fits every model request to the budget, and gives the model the memory tools."""

    def __init__(
        self,
        vm: ClawVM | AsyncClawVM | None = None,
        *,
        session: NameOf[RunContext[Any]] = None,
        user: NameOf[RunContext[Any]] = None,
        budget: int | None = None,
        **options: Unpack[SessionOptions],
    ) -> None:
        """Make the capability. The arguments after `vm` are those of `ClawVM.session`.

        Args:
            vm: None makes a `ClawVM()`.
            session: An id, or a function from the `RunContext` to one. None is the
                `conversation_id`.
            user: An id, or a function from the `RunContext` to one.
        """
        self._binding: Binding[RunContext[Any]] = Binding(vm, session, user, budget, options)
        tools = [self._tool(spec) for spec in self._binding.tools]
        self._toolset = FunctionToolset(tools, id="clawvm") if tools else None
        self._degraded: BoundSession | None = None
        """The session of the run's current request, if that is degraded. Redis has none of it."""

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """Go last, so as to count what other capabilities add."""
        return CapabilityOrdering(position="innermost")

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._toolset

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        return copy(self) if self._binding.on_outage == "continue" else self

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        text = _instructions(parameters)
        # Instructions travel beside the messages: they are counted here, and rules join them.
        instructions = [ChatEntry("system", [EntryPart("text", text)])] if text else []
        messages = list(request_context.messages)  # Entries do not keep them alive.
        entries = [*instructions, *to_entries(messages)]
        tools, model = self._schemas(parameters), model_name(request_context.model)
        session = (request_context.attempt > 1 and self._degraded) or self._open(ctx)
        prompt = await session.arun(
            session.ops.assemble([e.message for e in entries], tools=tools, model=model)
        )
        self._degraded = session if session.ops.degraded else None
        if self._degraded:
            # Not the reply, since `run_stream` keeps a copy of that which no hook sees.
            request = ctx.messages[-1]
            request.metadata = (request.metadata or {}) | session.marks
        restored = restore(entries, prompt.messages)
        fitted = to_messages(restored[len(instructions) :])
        if text and (rules := restored[0].text.removeprefix(text)):
            parameters = _with_rules(parameters, rules)
        # A run without a prompt ends in a request that has no parts, and so no entries.
        fitted += [m for m in messages[-1:] if m.kind == "request" and not m.parts]
        if self._binding.tools and len(prompt.tools) == len(tools):  # They have no room.
            ours = {spec.name for spec in self._binding.tools}
            theirs = [tool for tool in parameters.function_tools if tool.name not in ours]
            parameters = replace(parameters, function_tools=theirs)
        return replace(request_context, messages=fitted, model_request_parameters=parameters)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        # With a server-side tool, usage adds up several passes over the request.
        if not response.native_tool_calls and not self._degraded:
            session = self._open(ctx)
            await session.arun(ModelCall(session.ops).replied(response.usage.input_tokens))
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        overflow = isinstance(error, ModelContextWindowExceededError)
        session = self._degraded or self._open(ctx)
        call = ModelCall(session.ops, attempt=request_context.attempt)
        if await session.arun(call.refused(as_refusal(error, overflow=overflow))):
            raise RetryModelRequest from error
        raise error

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        if call.tool_name in self._binding.reusable:
            arguments = call.args_as_dict()
            failed = failed_last_time(to_entries(ctx.messages), call.tool_name, arguments)
            if not failed and (text := await self._answer(ctx, call.tool_name, arguments)):
                raise SkipToolExecution(text)
        return args

    def _open(self, ctx: RunContext[Any]) -> BoundSession:
        return self._binding.open(ctx, lambda: ctx.conversation_id)

    def _tool(self, spec: ToolSpec) -> Tool[Any]:
        async def run(ctx: RunContext[Any], /, **arguments: Any) -> str | None:
            if _is_discarded(_last_reply(ctx)):
                return NOT_RUN
            return await self._answer(ctx, spec.name, arguments)

        schema = jsonable(spec.parameters)
        return Tool.from_schema(run, spec.name, spec.description, schema, takes_ctx=True)

    async def _answer(self, ctx: RunContext[Any], name: str, arguments: Json) -> str | None:
        among = self._binding.among(call.tool_name for call in _last_reply(ctx).tool_calls)
        return await self._open(ctx).aanswer(name, arguments, among)

    def _schemas(self, parameters: ModelRequestParameters) -> list[Json]:
        ours = {spec.name for spec in self._binding.tools}  # `assemble` adds them to the count.
        declared = parameters.declared_tool_defs
        loaded = {name for name in declared if parameters.visibility_of(name) != "deferred"}
        shown = loaded | parameters.revealed_tool_names
        schemas = [
            tool_schema(name, tool.description, tool.parameters_json_schema)
            for name, tool in parameters.tool_defs.items()
            if name in shown and name not in ours
        ]
        schemas += [{"type": tool.kind} for tool in parameters.native_tools]
        return [jsonable(schema) for schema in schemas]


def degraded(
    result: AgentRunResult[Any] | StreamedRunResult[Any, Any] | StreamedRunResultSync[Any, Any],
) -> dict[str, Any] | None:
    """Return the mark of a run that has called a model while Redis was down, or else None."""
    marks = ((message.metadata or {}).get(DEGRADED) for message in reversed(result.new_messages()))
    return next(filter(None, marks), None)


def _last_reply(ctx: RunContext[Any]) -> ModelResponse:
    replies = (m for m in reversed(ctx.messages) if isinstance(m, ModelResponse))
    return next(replies, ModelResponse([]))


def _is_discarded(reply: ModelResponse) -> bool:
    """Tell whether a reply was refused or cut off, by Pydantic AI's account or the provider's."""
    providers = (reply.provider_details or {}).get("finish_reason")
    stops = {"finish_reason": reply.finish_reason, "stop_reason": providers}
    return reply.state in ("incomplete", "interrupted") or discards_calls(stops)


def _with_rules(parameters: ModelRequestParameters, rules: str) -> ModelRequestParameters:
    """Add the rules to an instruction, as a part of their own can be another system message."""
    parts = list(parameters.instruction_parts or ())
    # A change to any other kind of part would be recorded in the history.
    rewritten = [at for at, part in enumerate(parts) if part.on_change == "rewrite"]
    if rewritten:
        last = parts[rewritten[-1]]
        parts[rewritten[-1]] = replace(last, content=last.content + rules)
    else:
        parts.append(InstructionPart(rules.lstrip()))
    return replace(parameters, instruction_parts=parts)


def _instructions(parameters: ModelRequestParameters) -> str:
    """Join the instructions, with the output schema as a prompt unless it is a tool."""
    texts = [InstructionPart.join(parameters.instruction_parts or [])]
    if not parameters.output_tools:
        template = parameters.prompted_output_template or DEFAULT_PROMPTED_OUTPUT_TEMPLATE
        prompted = replace(parameters, prompted_output_template=template)
        texts.append(prompted.prompted_output_instructions)
    return "\n\n".join(filter(None, texts))
