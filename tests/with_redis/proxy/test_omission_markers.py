"""Behind the proxy too, a model that saves an omission marker is told to write the text."""

from tests.support.chats import results_in
from tests.support.providers import Call, Reply, in_order


def test_a_write_of_a_marker_is_refused(chat, endpoint, replicas, name):
    arguments = {"page": "plan", "content": "[... lines 2-80]", "scope": "session"}
    endpoint.model = in_order(Reply(calls=[Call("memory_write", arguments, "w1")]), "Ok")
    chat.say()
    assert "nothing was saved" in str(results_in(endpoint.requests[-1]))
    assert replicas[0]("admin").get(f"/v1/sessions/{name}/memory/plan").status_code == 404
