"""Pydantic AI's real agent loop around a script."""

import asyncio
import json
from pathlib import Path

from pydantic_ai import Agent, UsageLimits
from pydantic_ai import messages as ai
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.usage import RequestUsage

from clawvm.integrations.pydantic_ai import ClawVMCapability
from tests.support.frameworks.script import SYSTEM, Request, log, openai_call


def as_openai(messages):
    for message in messages:
        if isinstance(message, ai.ModelResponse):
            calls = [
                openai_call(call.tool_call_id, call.tool_name, call.args_as_dict())
                for call in message.tool_calls
            ]
            yield {"role": "assistant", "content": message.text, "tool_calls": calls}
            continue
        for part in message.parts:
            if isinstance(part, ai.ToolReturnPart):
                text = part.model_response_str()
                yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": text}
            elif isinstance(part, ai.SystemPromptPart | ai.UserPromptPart):
                items = [part.content] if isinstance(part.content, str) else part.content
                text = "\n".join(item for item in items if isinstance(item, str))
                yield {"role": part.part_kind.removesuffix("-prompt"), "content": text}


def scripted(script):
    def reply(messages, info):
        tools = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters_json_schema,
                },
            }
            for tool in (*info.function_tools, *info.output_tools)
        ]
        system = [{"role": "system", "content": info.instructions}] if info.instructions else []
        step, used = script.reply(Request([*system, *as_openai(messages)], tools, messages))
        if isinstance(step, list):
            ids = (f"call_{len(script.requests)}_{n}" for n in range(len(step)))
            step = ai.ModelResponse([ai.ToolCallPart(*call, next(ids)) for call in step])
        response = ai.ModelResponse([ai.TextPart(step)]) if isinstance(step, str) else step
        response.usage = RequestUsage(input_tokens=used, output_tokens=1)
        return response

    async def stream(messages, info):
        response = reply(messages, info)
        for letter in response.text or "":
            yield letter
        for n, call in enumerate(response.tool_calls):
            arguments = json.dumps(call.args)
            yield {n: DeltaToolCall(call.tool_name, arguments, tool_call_id=call.tool_call_id)}

    return FunctionModel(reply, stream_function=stream, model_name="scripted")


class Harness:
    adapter = ClawVMCapability
    output_tool = "final_result"

    @staticmethod
    def overflow(message):
        return ModelContextWindowExceededError("scripted", message)

    def __init__(self, script, adapter, tools=(), folder=None, output=None):
        self.ran, self.messages = [], {}
        self.file = folder and Path(folder) / "messages.json"
        if self.file and self.file.exists():
            self.messages["chat"] = ai.ModelMessagesTypeAdapter.validate_json(self.file.read_text())

        def read_log(number: int) -> str:
            """Read one log."""
            self.ran.append(number)
            return log(number)

        self.agent = Agent(
            scripted(script),
            instructions=SYSTEM,
            tools=[read_log, *tools],
            capabilities=[adapter],
            output_type=output or str,
        )

    @staticmethod
    def context(ctx):
        return ctx.deps

    @staticmethod
    def overwrite_first_result(messages, text):
        parts = (part for message in messages for part in message.parts)
        next(part for part in parts if isinstance(part, ai.ToolReturnPart)).content = text

    def run(self, ask, conversation="chat", mode="sync", context=None):
        earlier = self.messages.get(conversation)
        options = {
            "message_history": earlier,
            "conversation_id": None if earlier else conversation,
            "deps": context,
            "usage_limits": UsageLimits(request_limit=None),
        }

        async def stream():
            async with self.agent.run_stream(ask, **options) as result:
                return result, "".join([text async for text in result.stream_text(delta=True)])

        if mode == "stream":
            with self.agent.run_stream_sync(ask, **options) as result:
                output = "".join(result.stream_text(delta=True))
        elif mode == "async stream":
            result, output = asyncio.run(stream())
        elif mode == "async":
            result = asyncio.run(self.agent.run(ask, **options))
            output = result.output
        else:
            result = self.agent.run_sync(ask, **options)
            output = result.output
        self.result, self.messages[conversation] = result, result.all_messages()
        if self.file:
            self.file.write_bytes(result.all_messages_json())
        return output

    def history(self, conversation="chat"):
        return list(as_openai(self.messages[conversation]))
