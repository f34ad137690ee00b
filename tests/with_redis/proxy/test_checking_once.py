"""A proxied history is checked and fingerprinted once, however often the store is consulted."""

import pytest

from clawvm import ClawVM
from clawvm.formats import get_format
from clawvm.proxy.session import Proxied
from tests.support.histories import assistant, user


def proxy(vm, name, messages):
    request = Proxied(lambda id: vm.session(id)._ops, name, ["caller"], messages, None)
    run = vm.engine.run
    run(request.begin())
    prompt = run(request.assemble(None))
    run(request.end(assistant("Seen.")))
    return prompt


@pytest.mark.parametrize("name", ["named", None])
@pytest.mark.parametrize("replica", ["same", "another"])
def test_a_message_is_fingerprinted_once(vm, redis_url, namespace, monkeypatch, name, replica):
    history = [user("One."), assistant("Yes."), user("Two.")]
    proxy(vm, name, history)
    format, seen = get_format("openai"), []
    identity = type(format).identity
    monkeypatch.setattr(
        type(format), "identity", lambda self, m: seen.append(m["content"]) or identity(self, m)
    )
    with ClawVM(redis_url, namespace) as another:
        longer = [*history, assistant("Seen."), user("Three."), user("Four.")]
        prompt = proxy(vm if replica == "same" else another, name, longer)
    assert (prompt.turn, prompt.messages) == (2, longer)
    assert seen.count("Three.") == 1
