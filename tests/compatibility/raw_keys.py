"""A server's keys as readable JSON, and back. Nothing here knows ClawVM's code."""

CLIENT_OPTIONS = {"decode_responses": True, "encoding_errors": "surrogateescape"}
"""For the redis-py client. A byte that is not UTF-8, such as 0xED, is then written as U+DCED."""


def dump(client, pattern):
    """Each key's type and value, and its `ttl` in seconds if it expires."""
    readers = {
        "string": client.get,
        "hash": lambda key: dict(sorted(client.hgetall(key).items())),
        "set": lambda key: sorted(client.smembers(key)),
        "zset": lambda key: dict(client.zrange(key, 0, -1, withscores=True)),
        "stream": lambda key: dict(client.xrange(key)),
    }
    keys = {}
    for key in sorted(client.scan_iter(pattern)):
        kind, ttl = client.type(key), client.ttl(key)
        keys[key] = {"type": kind, "value": readers[kind](key)} | ({"ttl": ttl} if ttl > 0 else {})
    return keys


def load(client, keys):
    pipeline = client.pipeline(transaction=False)
    for key, stored in keys.items():
        match stored["type"], stored["value"]:
            case "string", value:
                pipeline.set(key, value)
            case "hash", fields:
                pipeline.hset(key, mapping=fields)
            case "set", members:
                pipeline.sadd(key, *members)
            case "zset", scores:
                pipeline.zadd(key, scores)
            case "stream", entries:
                for entry_id, fields in entries.items():
                    pipeline.xadd(key, fields, id=entry_id)
            case other, _:
                raise ValueError(f"{key} has the unknown type {other}")
        if "ttl" in stored:
            pipeline.expire(key, stored["ttl"])
    pipeline.execute()
