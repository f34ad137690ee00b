"""One model call of the OpenAI Agents SDK in its session, and the answers to its memory calls."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Callable, Sequence
from typing import Any

import agents
from agents.models.openai_responses import Converter
from agents.tool_context import ToolContext

from clawvm.core.errors import ClawVMError
from clawvm.engine.model_call import ModelCall
from clawvm.formats.stops import discards_calls
from clawvm.integrations._binding import NOT_RUN, Binding, BoundSession, model_name
from clawvm.turn.own_tools import OWN_TOOL_NAMES

_PLAIN_OUTPUT = ("message", "reasoning", "function_call", "custom_tool_call")
_TOOLS_WITH_SCHEMAS = ("function", "custom", "namespace", "tool_search")


class AgentTurn:
    """One model call: its request, and the answers to the calls in its reply."""

    def __init__(
        self, model: agents.Model, session: BoundSession, name: str, request: dict[str, Any]
    ) -> None:
        """Prepare a call. `request` holds the arguments of `Model.get_response`."""
        self.model, self.session = model, session
        self._name, self._request = name, request
        self._schemas = _schemas(request["tools"], request["handoffs"], request["output_schema"])
        self._answerable: set[str] = set()
        self._calls: list[Any] = []
        self._answers: dict[str, str] | None = None
        self._answering = asyncio.Lock()

    async def fit(self) -> dict[str, Any]:
        items, system = self._request["input"], self._request["system_instructions"]
        model = model_name(self.model)
        with agents.custom_span("clawvm.turn", {"session": self._name}) as span:
            try:
                prompt = await self.session.arun(
                    self.session.ops.assemble(
                        items, tools=self._schemas, system=system, model=model
                    )
                )
            except ClawVMError as error:
                span.set_error({"message": error.code, "data": None})
                raise
            for name in ("turn", "tokens", "cached_tokens", "repack", "cache_break"):
                span.span_data.data[name] = getattr(prompt, name)
            span.span_data.data["faults"] = [fault.kind for fault in prompt.faults]
            if self.session.ops.degraded:
                span.span_data.data["degraded"] = True
        fitted = {"system_instructions": prompt.system, "input": prompt.messages}
        if self.session.ops.settings.memory_tools and len(prompt.tools) == len(self._schemas):
            # There is no room for the memory tools.
            fitted["tools"] = [t for t in self._request["tools"] if t.name not in OWN_TOOL_NAMES]
        return self._request | fitted

    async def replied(self, call: ModelCall, output: Sequence[Any], usage: Any) -> None:
        self._calls = [
            item
            for item in output
            if item.type == "function_call" and item.name in self._answerable
        ]
        if _is_discarded(output):
            self._answers = {c.call_id: NOT_RUN for c in self._calls if c.name in OWN_TOOL_NAMES}
        else:
            self._answers = None  # The SDK may have tried again.
        # What a hosted tool found, or a stored prompt holds, is billed as input that we never sent.
        if usage and not self._request["prompt"] and all(i.type in _PLAIN_OUTPUT for i in output):
            await self.session.arun(call.replied(usage.input_tokens))

    def answering(self, tools: list[agents.Tool], binding: Binding[Any]) -> list[agents.Tool]:
        """Return the agent's tools, with the reusable ones asking memory first, and then ours."""
        offered = list(tools)
        for index, tool in enumerate(tools):
            if isinstance(tool, agents.FunctionTool) and _may_reuse(tool, binding):
                offered[index] = twin = copy.copy(tool)
                twin.on_invoke_tool = self._reusing(tool)
                self._answerable.add(tool.name)
        for name, description, parameters in binding.tools:
            schema = copy.deepcopy(parameters)
            offered.append(
                agents.FunctionTool(
                    name, description, schema, self._answer, strict_json_schema=False
                )
            )
            self._answerable.add(name)
        return offered

    async def _answer(self, context: ToolContext[Any], arguments: str) -> str | None:
        # All of a reply's calls at once: they share the room, and writes keep their order.
        async with self._answering:
            if self._answers is None:
                results = await self.session.arun(self.session.ops.handle_tool_calls(self._calls))
                self._answers = {each["call_id"]: each["output"] for each in results}
        return self._answers.get(context.tool_call_id)

    def _reusing(self, tool: agents.FunctionTool) -> Callable[..., Any]:
        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            answer = await self._answer(context, arguments)
            # The SDK records a failure as a result like any other, with this text.
            failed = agents.default_tool_error_function(context, Exception())
            if answer is None or answer.endswith(failed):
                return await tool.on_invoke_tool(context, arguments)
            return answer

        return invoke


def _is_discarded(output: Sequence[Any]) -> bool:
    """Tell from its items whether a reply was refused or cut off. The SDK gives no stop reason."""
    parts = (part for item in output if item.type == "message" for part in item.content)
    statuses = [{"status": getattr(item, "status", None)} for item in output]
    return discards_calls(statuses) or any(part.type == "refusal" for part in parts)


def _may_reuse(tool: agents.FunctionTool, binding: Binding[Any]) -> bool:
    """Tell whether a tool's repeated calls can be answered from stored results.

    With any of these, a stored result may be a refusal, or an answer may not be plain text.
    """
    return tool.name in binding.reusable and not (
        tool.needs_approval
        or tool.tool_input_guardrails
        or tool.tool_output_guardrails
        or tool.timeout_seconds
        or tool.output_json_schema
    )


def _schemas(
    tools: list[agents.Tool],
    handoffs: list[agents.Handoff],
    output: agents.AgentOutputSchemaBase | None,
) -> list[Any]:
    """List all that the model reads beside its input, as tools for the session to count."""
    # Naming any model keeps a computer tool from needing its display yet.
    declared = Converter.convert_tools(
        tools, handoffs, allow_opaque_tool_search_surface=True, model="any"
    ).tools
    # Schemas are stored, and a hosted tool's settings can hold credentials.
    schemas = [t if t["type"] in _TOOLS_WITH_SCHEMAS else {"type": t["type"]} for t in declared]
    if output and not output.is_plain_text():
        answer = {"type": "function", "name": "final_output", "parameters": output.json_schema()}
        return [*schemas, answer]
    return schemas
