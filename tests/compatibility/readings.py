"""All that the public interface gives back of a store, as JSON data."""

import json

# Named, so that a field which a later release adds does not count as a difference.
_PROMPT = ("turn", "format", "tokens", "cached_tokens", "repack", "cache_break", "request")
_FAULT = ("kind", "page", "cause")
_REJECTION = ("code", "scope", "page", "op", "index", "by")
_PAGE = ("id", "version", "content", "type", "pin", "structured")
_PROVENANCE = ("op", "by", "session", "sources", "at")


def open_session(vm, name, contents):
    return vm.session(name, **contents["sessions"][name]["options"])


def read_store(vm, contents):
    """Readings by a title. `contents` lists the sessions and the users, each with its pages."""
    readings = _memory("shared", vm.shared, contents["shared"])
    for user, pages in contents["users"].items():
        readings |= _memory(f"user {user}", vm.user(user), pages)
    for name, listed in contents["sessions"].items():
        session = open_session(vm, name, contents)
        readings[f"session {name}: history"] = session.history()
        for turn in range(1, listed["turns"] + 1):
            readings[f"session {name}: turn {turn}"] = _prompt(session.prompt_at(turn))
        readings |= _memory(f"session {name}", session.memory, listed["pages"])
    return json.loads(json.dumps(readings))


def _fields(value, names):
    return {name: getattr(value, name) for name in names}


def _prompt(prompt):
    return _fields(prompt, _PROMPT) | {
        "faults": [_fields(fault, _FAULT) for fault in prompt.faults],
        "rejected": [_fields(rejection, _REJECTION) for rejection in prompt.rejected],
    }


def _memory(scope, memory, pages):
    readings = {f"{scope}: memory": [_fields(page, _PAGE) for page in memory.list()]}
    for page in pages:
        versions = [_fields(version, _PAGE + _PROVENANCE) for version in memory.history(page)]
        readings[f"{scope}: versions of {page}"] = versions
    return readings
