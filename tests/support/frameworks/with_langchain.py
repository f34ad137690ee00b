"""LangChain's real agent loop around a script."""

import asyncio
import json
import sqlite3
from typing import Any

from langchain.agents import create_agent
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from clawvm.integrations.langchain import ClawVMMiddleware
from tests.support.frameworks.script import SYSTEM, Request, log, openai_call


def as_openai(message):
    if not isinstance(message, AIMessage):
        return convert_to_openai_messages(message)
    calls = [openai_call(call["id"], call["name"], call["args"]) for call in message.tool_calls]
    return {"role": "assistant", "content": message.text, "tool_calls": calls}


class Model(BaseChatModel):
    script: Any
    model_name: str = "scripted"

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _reply(self, messages, tools=()):
        step, used = self.script.reply(Request(list(map(as_openai, messages)), tools, messages))
        if isinstance(step, list):
            ids = (f"call_{len(self.script.requests)}_{n}" for n in range(len(step)))
            calls = [{"id": next(ids), "name": name, "args": args} for name, args in step]
            step = AIMessage("", tool_calls=calls)
        reply = AIMessage(step) if isinstance(step, str) else step
        reply.usage_metadata = {"input_tokens": used, "output_tokens": 1, "total_tokens": used + 1}
        return reply

    def _generate(self, messages, stop=None, run_manager=None, tools=()):
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, tools))])

    def _stream(self, messages, stop=None, run_manager=None, tools=()):
        reply = self._reply(messages, tools)
        for letter in reply.text:
            yield ChatGenerationChunk(message=AIMessageChunk(letter))
        calls = [
            {"id": call["id"], "name": call["name"], "args": json.dumps(call["args"]), "index": n}
            for n, call in enumerate(reply.tool_calls)
        ]
        last = AIMessageChunk("", tool_call_chunks=calls, usage_metadata=reply.usage_metadata)
        yield ChatGenerationChunk(message=last)


class Harness:
    adapter = ClawVMMiddleware
    overflow = ContextOverflowError
    output_tool = "Verdict"

    def __init__(self, script, adapter, tools=(), folder=None, output=None):
        self.ran = []

        def read_log(number: int) -> str:
            """Read one log."""
            self.ran.append(number)
            return log(number)

        saver = InMemorySaver()
        if folder:
            saver = SqliteSaver(sqlite3.connect(f"{folder}/threads", check_same_thread=False))
        self.agent = create_agent(
            Model(script=script),
            [read_log, *tools],
            system_prompt=SYSTEM,
            middleware=[adapter],
            checkpointer=saver,
            response_format=output,
        )

    @staticmethod
    def context(runtime):
        return runtime.context

    @staticmethod
    def overwrite_first_result(messages, text):
        next(message for message in messages if message.type == "tool").content = text

    def run(self, ask, conversation="chat", mode="sync", context=None):
        arguments = {"messages": [("user", ask)]}, {"configurable": {"thread_id": conversation}}
        if mode == "stream":
            chunks = self.agent.stream(*arguments, stream_mode="messages")
            return "".join(c.text for c, _ in chunks if isinstance(c, AIMessageChunk))
        if mode == "async stream":

            async def stream():
                chunks = self.agent.astream(*arguments, stream_mode="messages")
                return "".join([c.text async for c, _ in chunks if isinstance(c, AIMessageChunk)])

            return asyncio.run(stream())
        if mode == "async":
            state = asyncio.run(self.agent.ainvoke(*arguments, context=context))
        else:
            state = self.agent.invoke(*arguments, context=context, durability="exit")
        return state.get("structured_response") or state["messages"][-1].text

    def history(self, conversation="chat"):
        state = self.agent.get_state({"configurable": {"thread_id": conversation}})
        return list(map(as_openai, state.values["messages"]))
