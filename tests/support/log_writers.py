"""Logs as the harnesses write them."""

import json


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
    path.write_text(text, encoding="utf-8")
    return path


def text(words):
    return {"type": "text", "text": words}


def call(id_, **arguments):
    return {"type": "tool_use", "id": id_, "name": "Read", "input": arguments}


def result(id_, content="Read."):
    return {"type": "tool_result", "tool_use_id": id_, "content": content}


def outline(transcript):
    """Each piece's text, or the ids of its calls, or the id that it answers."""
    views = (piece.view for piece in transcript.pieces)
    return [
        f"={view.answers}" if view.answers else "+".join(c.id for c in view.calls) or view.text
        for view in views
    ]


class ClaudeLog(list):
    """Each method adds a record under the one before, unless told otherwise, and returns its id."""

    def add(self, kind, **fields):
        links = {"parentUuid": self[-1]["uuid"] if self else None, "uuid": f"u{len(self)}"}
        self.append({"type": kind, "sessionId": "s1", "isSidechain": False, **links, **fields})
        return self[-1]["uuid"]

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, block, id_=None, model="claude", **fields):
        message = {"id": id_ or f"msg{len(self)}", "role": "assistant", "content": [block]}
        return self.add("assistant", message=message | {"model": model}, **fields)

    def exchange(self, ask, answer, **fields):
        self.user(ask, **fields)
        return self.reply(text(answer))

    def read(self, id_, content, **arguments):
        self.reply(call(id_, **arguments))
        return self.user([result(id_, content)])

    def compact(self, summary, **fields):
        self.add("system", subtype="compact_boundary", parentUuid=None, **fields)
        return self.user(summary, isCompactSummary=True)


def codex(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def codex_header(id_="c1", instructions="Be brief.", **fields):
    return codex("session_meta", id=id_, base_instructions={"text": instructions}, **fields)


def codex_says(role, words):
    block = {"type": "output_text" if role == "assistant" else "input_text", "text": words}
    return codex("response_item", type="message", role=role, content=[block])


def codex_exchange(ask, answer):
    echo = codex("event_msg", type="user_message", message=ask)
    return [codex_says("user", ask), echo, codex_says("assistant", answer)]


def codex_runs(id_, output, command="ls"):
    arguments = json.dumps({"cmd": command})
    return [
        codex("response_item", type="function_call", call_id=id_, name="sh", arguments=arguments),
        codex("response_item", type="function_call_output", call_id=id_, output=output),
    ]


PI_HEADER = {"type": "session", "id": "p1", "cwd": "/project"}


def pi(role, content=None, links=None, **fields):
    ids = dict(zip(("id", "parentId"), links or (), strict=False))
    return {"type": "message", **ids, "message": {"role": role, "content": content, **fields}}
