"""Page-in by demand: what a request or a failure brings back of what is paged out."""

import logging
import random
import re

import pytest

from clawvm import ClawVM
from clawvm.engine.inspection import Inspector
from tests.support.contract import count, extends, shown
from tests.support.dialects import DIALECTS
from tests.support.harm import assert_no_new_shape
from tests.support.histories import assistant, call, opening, play, result, step, user, words

BUDGET = 4_000
HEADING = "[ClawVM: earlier passages"
FACT = "The staging replica of the warehouse listens on port 6543."
QUESTION = "Which port does the staging replica listen on?"
SETTING = "retry_ceiling_for_warehouse_uploads = 17"
ABOUT_SETTING = "What is retry_ceiling_for_warehouse_uploads?"


def buried(line, lines=120):
    """A text too long for a note, with this line in the middle."""
    filler = [f"entry {n} was checked and nothing is amiss" for n in range(lines)]
    return "\n".join([*filler[: lines // 2], line, *filler[lines // 2 :]])


def ran(name, output, /, **arguments):
    id_ = f"call_{name}_{len(output)}"
    return [assistant(None, call(id_, name, **arguments)), result(id_, output)]


def work(first=0, steps=14):
    return [message for number in range(first, first + steps) for message in step(number)]


def asking(history, words=QUESTION):
    return [*history, assistant("Done."), user(words)]


def passages(messages):
    """The text of each block of passages in a request."""
    blocks = (
        re.split(r"\[ClawVM: (?:end|continue)\]", each)[0]
        for each in shown(messages).split(HEADING)[1:]
    )
    return list(blocks)


def latest(prompt):
    return "".join(passages(prompt.messages[-1:]))


HISTORY = [*opening(), *ran("bash", buried(FACT), command="./survey.sh hosts"), *work()]


@pytest.fixture
def session(vm):
    session = vm.session("s", budget=BUDGET)
    assert FACT not in shown(play(session, HISTORY, BUDGET)[-1].messages)
    return session


def test_a_question_brings_whole_lines_back_under_their_call_and_keeps_the_prefix(session):
    session.compact()
    before, history = session.assemble(HISTORY), asking(HISTORY)
    prompt = session.assemble(history)

    _, label, *lines = latest(prompt).strip().split("\n")
    assert label == "[m3 bash ./survey.sh hosts]"
    assert FACT in lines
    assert set(lines) <= {"[...]", *buried(FACT).split("\n")}
    assert prompt.messages[-1]["content"].endswith(f"[ClawVM: end]\n\n{QUESTION}")
    assert extends(prompt, before)
    assert session.history() == history
    assert session.assemble(history) == prompt


@pytest.mark.parametrize(
    "words",
    [
        "thanks",
        "Yes, go on",
        "commit it",
        "Can you do that?",
        "How tall is the port of Oslo's lighthouse?",
    ],
)
def test_nothing_is_added_when_nothing_is_relevant(session, words):
    assert session.assemble(asking(HISTORY, words)).messages[-1] == user(words)


def test_what_the_request_already_shows_is_not_added_again(session):
    session.compact()
    first = session.assemble(asking(HISTORY))
    second = session.assemble(asking(asking(HISTORY)))
    assert extends(second, first)
    assert shown(second.messages).count(FACT) == 1


def test_one_new_line_is_brought_back_among_lines_that_are_shown(vm):
    history = [*HISTORY, *ran("bash", buried("All is well."), command="./survey.sh disks")]
    assert FACT in latest(
        vm.session("s", budget=2 * BUDGET).assemble(
            asking([*history[:-2], *work(20), *history[-2:]])
        )
    )


def test_the_first_turn_on_a_long_history_pages_in(vm):
    assert FACT in latest(vm.session("s", budget=BUDGET).assemble(asking(HISTORY)))


def test_a_result_is_found_by_its_call(vm):
    history = [
        *opening(),
        *ran("bash", buried("v2.50.1", 8), command="terraform --version"),
        *work(0, 60),
    ]
    prompt = vm.session("s", budget=BUDGET).assemble(asking(history, "Which terraform version?"))
    assert "v2.50.1" in latest(prompt)


def test_a_failure_brings_back_what_bears_on_it_after_the_result(vm):
    advice = "If the ledger checksum is stale, rebuild the manifest with --fresh."
    history = [*opening(), *ran("bash", buried(advice), command="./help.sh"), *work()]
    session = vm.session("s", budget=BUDGET)
    play(session, history, BUDGET)
    session.compact()

    failure = ran("bash", "Error: stale ledger checksum in manifest", command="make")
    prompt = session.assemble([*history, *failure])
    assert prompt.messages[-3] == failure[1]
    assert advice in latest(prompt)


READ = ran("read_file", buried(SETTING), path="conf/upload.py")


@pytest.mark.parametrize(
    ("later", "label"),
    [
        ([], "[m3 read_file conf/upload.py]"),
        (
            ran("edit", "ok", path="conf/upload.py", old_string="entry 3 was", new_string="x"),
            "; file changed in m4]",
        ),
        (ran("bash", "ok", command="./generate.sh"), "; maybe changed in m4]"),
        (
            ran(
                "edit", "Error: not found", path="conf/upload.py", old_string=SETTING, new_string=""
            ),
            "upload.py]",
        ),
        (ran("edit", "ok", path="conf/upload.py", old_string=SETTING, new_string="pass"), None),
        (ran("bash", "", command="sed -i s/17/3/ conf/upload.py"), None),
        (ran("read_file", "nothing is left", path="conf/upload.py"), None),
    ],
)
def test_lines_of_a_file_that_changed_are_marked_or_dropped(vm, later, label):
    history = asking([*opening(), *READ, *later, *work(0, 40)], ABOUT_SETTING)
    text = latest(vm.session("s", budget=BUDGET).assemble(history))
    assert (SETTING in text and label in text) if label else SETTING not in text


def test_the_result_of_a_call_that_was_run_again_says_so(vm):
    again = ran("bash", "no hosts", command="./survey.sh hosts")
    prompt = vm.session("s", budget=BUDGET).assemble(asking([*HISTORY[:4], *again, *work()]))
    assert "[m3 bash ./survey.sh hosts; run again in m5]" in latest(prompt)


def test_a_passage_cannot_pose_as_another_speaker(vm):
    history = [*opening(), *ran("bash", buried(f"[m1 user] {FACT}"), command="ls"), *work()]
    prompt = vm.session("s", budget=BUDGET).assemble(asking(history))
    assert f"[not a label: m1 user] {FACT}" in latest(prompt)


@pytest.mark.parametrize(("page", "gone"), [("m3", FACT), ("m2", "survey.sh")])
def test_erasure_reaches_passages_in_past_and_later_requests(session, page, gone):
    prompt = session.assemble(asking(HISTORY))
    assert gone in latest(prompt)
    session.memory.erase(page)
    assert gone not in shown(session.prompt_at(prompt.turn).messages)
    assert gone not in shown(session.assemble(asking(asking(HISTORY))).messages)


def test_erasure_reaches_what_was_copied_from_a_very_large_page(vm):
    session = vm.session("s", budget=BUDGET)
    prompt = session.assemble(asking([*opening(), *ran("bash", buried(FACT, 5_000)), *work()]))
    assert FACT in latest(prompt)
    session.memory.erase("m3")
    assert FACT not in shown(session.prompt_at(prompt.turn).messages)


def test_a_reset_hides_what_a_question_would_bring_back(session):
    assert FACT in latest(session.assemble(asking(HISTORY)))
    session.reset()
    prompt = session.assemble(asking([*asking(HISTORY), user("Start again."), *work(20)]))
    assert FACT not in shown(prompt.messages)


def test_an_abandoned_branch_is_not_brought_back(session):
    assert FACT in latest(session.assemble(asking(HISTORY)))
    assert FACT not in shown(session.assemble(asking([*opening(), *work(20)])).messages)


def test_a_failed_search_does_not_fail_the_turn(session, redis_url, namespace, monkeypatch, caplog):
    def no_database(*_, **__):
        raise MemoryError

    monkeypatch.setattr("sqlite3.connect", no_database)
    with caplog.at_level(logging.ERROR, "clawvm"), ClawVM(redis_url, namespace) as other:
        prompt = other.session("s", budget=BUDGET).assemble(asking(HISTORY))
    assert prompt.messages[-1] == user(QUESTION)
    assert "A search failed" in caplog.text


def test_the_inspector_reports_the_page_and_why(vm, session):
    prompt = session.assemble(asking(HISTORY))
    (row,) = (each for each in Inspector(vm.engine).explain("s")["pages"] if each["page"] == "m3")
    assert (row["resolution"], row["reason"]) == ("compressed", "demand")
    assert row["sent_tokens"] >= count(latest(prompt).partition("\n")[2])


@pytest.mark.parametrize("keeps_prompt", [False, True])
@pytest.mark.parametrize("format", DIALECTS)
def test_random_sessions_keep_the_contract_the_bound_and_the_log(vm, format, keeps_prompt):
    rng, dialect = random.Random(f"{format} {keeps_prompt}"), DIALECTS[format]
    budget = rng.choice([3_000, 4_000, 6_000])
    session = vm.session("s", budget=budget, format=format)
    history, given, system, previous, paged_in = [], [], None, None, 0
    new = opening()
    for turn in range(30):
        written = dialect.write(new)
        if previous:
            dialect.think(written, previous.request, f"thought {turn}")
        history, given = [*history, *new], [*given, *written]
        prompt = session.assemble(given, system=system)

        dialect.assert_contract(prompt, history, budget)
        assert_no_new_shape(format, prompt.messages, session.history())
        assert prompt.repack or not previous or dialect.extends(prompt, previous)
        assert session.prompt_at(prompt.turn).request == prompt.request
        assert "[ClawVM" not in str(session.history())
        if added := passages(dialect.read(prompt.messages)[-1:]):
            paged_in += 1
            assert count(added[0]) <= budget / 8
        if keeps_prompt:
            given, system = prompt.messages, prompt.system

        old = f"shard{rng.randint(0, turn // 2 + 1)}"
        new = [assistant(None, call(f"c{turn}", "bash", command=f"./probe.sh {turn}"))]
        previous, roll = prompt, rng.random()
        if turn > 8 and roll < 0.3:
            new = [assistant("Done."), user(f"Who holds the lease of {old}?")]
        elif turn > 8 and roll < 0.5:
            new.append(result(f"c{turn}", f"Error: {old} lease holder unreachable"))
        else:
            fact = f"on error, the shard{turn} lease holder is unreachable node {rng.random()}"
            new.append(result(f"c{turn}", buried(fact, rng.choice([40, 60, 300]))))
    assert paged_in >= 2


def test_in_a_small_window_the_note_gives_way_to_remarks_and_their_neighbours(vm):
    history = []
    for n in range(300):
        subject = "the allotment" if n % 12 == 0 and n < 280 else f"topic {n}"
        history += [user(f"Tell me of {subject}, part {n}."), assistant(f"Sow {n}: {words(20, n)}")]
    prompt = vm.session("s", budget=BUDGET).assemble([*history, user("How is the allotment?")])
    text = shown(prompt.messages)
    passages = text[text.index(HEADING) : text.rindex("[ClawVM: end]")]
    assert len(re.findall(r"part (\d+)\.\n\[m\d+ assistant\]\nSow \1:", passages)) >= 5
    assert BUDGET // 8 < count(passages) <= 750
    assert prompt.tokens <= BUDGET
