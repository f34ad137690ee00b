"""Using memory as a model or an application would, and reading Redis as an operator would."""

import redis

from .contract import shown, text_of
from .histories import assistant, call, system, user


def model_calls(session, name, call_id="own_1", **arguments):
    """Returns the model's reply and ClawVM's answer."""
    reply = assistant(None, call(call_id, name, **arguments))
    (answer,) = session.handle_tool_calls(reply)
    return [reply, answer]


def model_writes(session, **arguments):
    return text_of(model_calls(session, "memory_write", **arguments)[1])


def model_searches(session, query):
    return text_of(model_calls(session, "memory_read", query=query)[1])


def first_request(session, ask="Hello."):
    return shown(session.assemble([system(), user(ask)]).messages)


def contents_of(memory):
    return {page.id: page.content for page in memory.list()}


def found(session, query):
    return [hit.page_id for hit in session.recall(query).hits]


def everything_in(url, pattern="*"):
    """Every key with its value. Not by DUMP, which compresses."""
    with redis.Redis.from_url(url) as client:
        readers = {
            b"string": client.get,
            b"hash": client.hgetall,
            b"stream": client.xrange,
            b"set": lambda key: sorted(client.smembers(key)),
            b"zset": lambda key: client.zrange(key, 0, -1),
            b"list": lambda key: client.lrange(key, 0, -1),
            b"none": lambda key: None,  # A running worker deleted it after it was listed.
        }
        return {key: readers[client.type(key)](key) for key in client.keys(pattern)}


def keys_holding(url, word):
    return [key for key, value in everything_in(url).items() if word in repr((key, value))]
