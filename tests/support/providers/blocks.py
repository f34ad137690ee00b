"""Builders of Anthropic blocks and Responses items. `histories` has those of chat."""

import json

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


def said(role, *content):
    """An Anthropic message. A string stands for a text block."""
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in content]
    return {"role": role, "content": blocks}


def marked(block, ttl=None):
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    return block | {"cache_control": {"type": "ephemeral"} | ({"ttl": ttl} if ttl else {})}


def tool_use(call_id, name="read_file", /, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def tool_result(call_id, content="Done.", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def thinking(text="Let me see.", signature="c2lnbmVk"):
    return {"type": "thinking", "thinking": text, "signature": signature}


def web_search(call_id, title="Refund policy"):
    """A call that Anthropic runs itself, and its result."""
    page = {"type": "web_search_result", "title": title, "url": "https://example.com/refunds"}
    found = [page | {"encrypted_content": "ZW5jcnlwdGVk" * 20}]
    return [
        tool_use(call_id, "web_search", query="refunds") | {"type": "server_tool_use"},
        {"type": "web_search_tool_result", "tool_use_id": call_id, "content": found},
    ]


def function_call(call_id, name="read_file", /, **arguments):
    head = {"type": "function_call", "call_id": call_id, "name": name}
    return head | {"arguments": json.dumps(arguments)}


def function_output(call_id, output="Done."):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def custom_call(call_id, text="*** Begin Patch"):
    return {"type": "custom_tool_call", "call_id": call_id, "name": "patch", "input": text}


def custom_output(call_id, output="Done."):
    return {"type": "custom_tool_call_output", "call_id": call_id, "output": output}


def reasoning(item_id, text="Let me see."):
    head = {"type": "reasoning", "id": item_id, "summary": [{"type": "summary_text", "text": text}]}
    return head | {"encrypted_content": f"gAAAA{item_id}" + "ZW5jcnlwdGVk" * 20}


def output_message(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "content": content, **fields}
