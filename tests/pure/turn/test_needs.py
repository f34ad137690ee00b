from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.needs import Needs, needs_of
from tests.support.histories import assistant, opening, user
from tests.support.outputs import used

LINE = 'total = price("net", order) * rate'


def test_a_call_needs_the_identifiers_and_lines_that_came_before_it():
    edit = {"old": LINE, "new": "total = gross_price(order) + handling"}
    messages = [
        *opening(),
        *used("read", f"src/tax.py\n    {LINE}\nvat_rate = 2", path="src/tax.py"),
        *used("edit", "gross_price is undefined", path="src/tax.py", edits=[edit]),
        *used("patch", "Done.", input=f"-{edit['new']}\n+pass"),
    ]
    assert needs_of(RecordedSession(messages=messages)) == {
        2: Needs(set(), set(), set()),
        4: Needs({"src/tax.py"}, {LINE}, set()),
        6: Needs({"gross_price"}, {edit["new"]}, set()),
    }


def test_a_reply_needs_the_users_short_messages_before_the_latest():
    asks = ["Use tabs.", "A pasted log. " * 50, "Now test it."]
    messages = [message for ask in asks for message in (user(ask), assistant("Yes."))]
    needs = needs_of(RecordedSession(messages=messages))
    assert [each.messages for each in needs.values()] == [set(), {"Use tabs."}, {"Use tabs."}]
