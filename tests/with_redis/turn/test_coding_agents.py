"""What Claude Code, Codex and OpenClaw say under the user's role, and what keeps its floor."""

import json
import re

import pytest

from tests.support.dialects import DIALECTS
from tests.support.histories import assistant, call, result, text, user, words
from tests.support.providers.common import strings_of

BUDGET = 6_000
NOTE = re.compile(r"^\[ClawVM: (earlier|m\S+ paged).*?(\[ClawVM: end]|\Z)", re.M | re.S)
RULE = "Never edit anything under vendor/."
TASK = f"Audit the ledger. {words(80, 'task')}"
NEXT_TASK = f"Now write the report. {words(80, 'next')}"
SKILL = f"Spell each name as the glossary does. {words(60, 'skill')}"
CLAUDE_MD = text(
    "<system-reminder>\nCodebase and user instructions are shown below.\n\n"
    f"Contents of /work/CLAUDE.md (project instructions):\n\n{RULE}\n</system-reminder>"
)
AGENTS_MD = f"# AGENTS.md instructions for /work\n\n<INSTRUCTIONS>\n{RULE}\n</INSTRUCTIONS>"
UNCHANGED = "Wasted call — file unchanged since your last Read. Refer to that earlier tool_result."


def claude_skill(body):
    return user([text(f"Base directory for this skill: /work/.claude/skills/audit\n\n{body}")])


def read(number, path=None, content=None):
    asked = call(f"c{number}", "Read", file_path=path or f"/work/f{number}.txt")
    return [assistant(None, asked), result(f"c{number}", content or words(500, number))]


class Agent:
    """Sends its whole history after each addition, and checks that the provider would take it."""

    def __init__(self, vm, format, budget=BUDGET):
        self.dialect, self.budget, self.history, self.reads = DIALECTS[format], budget, [], 0
        self.session = vm.session("s", budget=budget, format=format)

    def add(self, *messages, native=()):
        self.history += [*self.dialect.write(messages), *native]
        self.prompt = self.session.assemble(self.history)
        if self.dialect.format == "anthropic" or "agent_message" not in json.dumps(self.history):
            self.dialect.assert_sendable(self.prompt, self.budget)
        assert not [fault for fault in self.prompt.faults if "miss" in fault.kind]
        assert self.session.prompt_at(self.prompt.turn) == self.prompt

    def work(self, steps=14, holding=()):
        repacks = 0
        for _ in range(steps):
            self.reads += 1
            self.add(*read(self.reads))
            repacks += bool(self.prompt.repack)
            assert [each for each in holding if each not in self.spoken] == []
        assert repacks

    @property
    def spoken(self):
        """The text of the request, but for ClawVM's notes."""
        texts = strings_of(self.prompt.messages)
        encrypted = re.findall(r'"encrypted_content": "(.*?)"', json.dumps(self.prompt.messages))
        return "\n".join([*(NOTE.sub("", each) for each in texts), *encrypted])

    @property
    def shown(self):
        return "\n".join(strings_of(self.prompt.messages))


def test_claude_md_and_a_skill_outlast_the_task_that_they_came_with(vm):
    agent = Agent(vm, "anthropic")
    agent.add(user([CLAUDE_MD, text(TASK)]))
    loading = assistant(None, call("s", "Skill", skill="audit"))
    agent.add(loading, result("s", "Launching skill: audit"), claude_skill(SKILL))
    agent.work(holding=[RULE, TASK, SKILL])
    agent.add(assistant("Done."), user(NEXT_TASK))
    agent.work(holding=[RULE, NEXT_TASK, SKILL])

    assert agent.session.history() == agent.history


def test_a_long_first_task_does_not_stay_for_the_sake_of_the_rules_beside_it(vm):
    agent, pasted = Agent(vm, "anthropic"), words(4_000, "log")
    agent.add(user([CLAUDE_MD, text(pasted)]))
    assert pasted in agent.spoken
    agent.add(assistant("Done."), user(NEXT_TASK))
    agent.work(holding=[RULE, NEXT_TASK])

    assert pasted not in agent.shown and "[ClawVM: m1 is shortened" in agent.shown


def test_a_reset_keeps_claude_md_and_hides_the_task_beside_it(vm):
    agent = Agent(vm, "anthropic")
    agent.add(user([CLAUDE_MD, text(TASK)]))
    agent.add(*read(0), claude_skill(SKILL))
    agent.session.reset()
    agent.add(assistant("Done."), user(NEXT_TASK))

    assert RULE in agent.spoken
    assert "Audit the ledger" not in agent.shown and "glossary" not in agent.shown


def test_erasing_the_message_with_the_rules_erases_every_rendering_of_them(vm):
    agent = Agent(vm, "anthropic")
    agent.add(user([CLAUDE_MD, text(words(4_000, "log"))]))
    agent.add(assistant("Done."), user(NEXT_TASK))
    agent.work()
    turn = agent.prompt.turn
    agent.session.memory.erase("m1")
    agent.add(*read(99))

    assert RULE not in agent.shown + json.dumps(agent.session.prompt_at(turn).messages)


def test_skills_that_would_fill_the_budget_give_way_oldest_first(vm):
    agent = Agent(vm, "anthropic")
    agent.add(user([CLAUDE_MD, text(TASK)]))
    for number in range(12):
        skill = words(900, f"skill {number}")
        agent.add(*read(number, content="Launching."), claude_skill(skill))
        assert skill in agent.spoken and RULE in agent.spoken and TASK in agent.spoken


def test_agents_md_keeps_its_role_and_a_skill_does_not_replace_the_task(vm):
    agent = Agent(vm, "responses")
    agent.add(user(AGENTS_MD), user(TASK), user(f"<skill>\n{SKILL}\n</skill>"))
    agent.work(holding=[RULE, TASK, SKILL])
    agent.add(assistant("Done."), user(NEXT_TASK), user("<turn_aborted>Stopped.</turn_aborted>"))
    agent.work(holding=[RULE, NEXT_TASK, SKILL])


def test_a_codex_subagent_keeps_its_task_when_another_agent_writes_to_it(vm):
    def from_parent(kind, payload):
        header = f"Message Type: {kind}\nTask name: /root/look\nSender: /root\nPayload:\n"
        content = [
            {"type": "input_text", "text": header},
            {"type": "encrypted_content", "encrypted_content": payload},
        ]
        return {"type": "agent_message", "author": "/root", "content": content}

    agent = Agent(vm, "responses")
    agent.add(user(AGENTS_MD), native=[from_parent("NEW_TASK", "dGhlIHRhc2s=")])
    agent.add(assistant("Started."), native=[from_parent("MESSAGE", "bmV3cw==")])
    agent.work(holding=[RULE, "dGhlIHRhc2s="])


@pytest.mark.parametrize(
    "loading",
    [
        call("s", "read", path="/work/skills/audit/SKILL.md"),
        call("s", "exec_command", cmd="cat /work/skills/audit/SKILL.md"),
    ],
)
def test_a_skill_that_is_loaded_by_reading_its_file_stays(vm, loading):
    agent = Agent(vm, "openai")
    agent.add(user(TASK), assistant(None, loading), result("s", f"---\nname: audit\n---\n{SKILL}"))
    agent.work(holding=[TASK, SKILL])


@pytest.mark.parametrize("format", DIALECTS)
@pytest.mark.parametrize("answer", ["Yes, go on.", "はい、続けてください"])
def test_the_task_stays_whole_after_the_user_only_says_to_go_on(vm, format, answer):
    agent, task = Agent(vm, format), words(1_200, "long task")
    agent.add(user(task))
    for _ in range(2):
        agent.add(assistant("Shall I go on?"), user(answer))
        agent.work(10, holding=[task, answer])
    agent.add(assistant("Done."), user(NEXT_TASK))
    agent.work(10, holding=[NEXT_TASK])

    assert task not in agent.spoken


@pytest.mark.parametrize("format", DIALECTS)
def test_a_file_that_takes_most_of_the_room_arrives_whole_and_a_log_does_not(vm, format):
    agent, file, log = Agent(vm, format), words(4_400, "file"), words(4_400, "log")
    agent.add(user(TASK))
    agent.work()
    calls = call("a", "Bash", command="make"), call("b", "Read", file_path="/work/big.txt")
    agent.add(assistant(None, *calls), result("a", log), result("b", file))

    assert file in agent.spoken and log not in agent.shown


def test_a_read_that_the_harness_withholds_brings_the_earlier_one_back(vm):
    agent, file = Agent(vm, "anthropic"), words(1_500, "file")
    agent.add(user(TASK), *read(0, "/work/a.py", file))
    agent.add(*read(100, "/work/a.py", UNCHANGED))
    assert agent.prompt.repack is None
    for number in (101, 102):
        agent.work()
        assert file not in agent.shown
        agent.add(*read(number, "/work/a.py", UNCHANGED))
        assert file in agent.spoken and agent.prompt.repack in ("reread", "overflow")


def test_anthropics_compaction_block_goes_first_so_that_it_hides_no_floor(vm):
    agent = Agent(vm, "anthropic", 12_000)
    agent.add(user([CLAUDE_MD, text(TASK)]))
    agent.add(*read(50))
    for number in (51, 52):
        summary = {"type": "compaction", "content": f"Summary {number}.", "signature": "c2ln"}
        reply, answer = agent.dialect.write(read(number))
        agent.add(native=[reply | {"content": [summary, *reply["content"]]}, answer])
        assert agent.prompt.repack == "summary" and words(500, 50) not in agent.shown
        agent.work(24, holding=[RULE, TASK])

        assert agent.prompt.messages[0] == {"role": "assistant", "content": [summary]}
        assert agent.shown.count("Summary 5") == 1
    assert agent.session.history() == agent.history


def test_a_history_that_opens_with_a_compaction_block_still_does(vm):
    agent, summary = Agent(vm, "anthropic"), {"type": "compaction", "content": "So far."}
    agent.history.append({"role": "assistant", "content": [summary]})
    agent.add(user(TASK))
    agent.work(holding=[TASK])

    assert agent.prompt.messages[0]["content"] == [summary]


def test_openais_compaction_item_is_never_paged_out(vm):
    agent = Agent(vm, "responses")
    agent.add(user(TASK), native=[{"type": "compaction", "encrypted_content": "c28gZmFy"}])
    agent.add(user(AGENTS_MD), user(NEXT_TASK))
    agent.work(holding=["c28gZmFy", RULE, NEXT_TASK])


def reminder(body):
    return text(f"<system-reminder>\n{body}\n</system-reminder>")


def test_what_the_user_says_in_mid_work_is_a_request_and_keeps_the_task(vm):
    agent = Agent(vm, "anthropic")
    agent.add(user(TASK), *read(50))
    agent.add(user([reminder(f"The user sent a new message while you were working:\n{NEXT_TASK}")]))
    agent.work(holding=[TASK, NEXT_TASK])


def test_a_reminder_beside_go_on_does_not_make_it_a_task(vm):
    agent = Agent(vm, "anthropic")
    agent.add(user(TASK), assistant("Shall I?"), user([reminder(words(200)), text("Yes.")]))
    agent.work(holding=[TASK])


@pytest.mark.parametrize("same_file", [True, False])
def test_rules_that_keep_coming_never_fill_the_budget(vm, same_file):
    agent = Agent(vm, "anthropic")
    agent.add(user([CLAUDE_MD, text(TASK)]))
    revisions = [words(900, f"rules {number}") for number in range(9)]
    for number, rules in enumerate(revisions):
        path = f"/work/{'a' if same_file else number}/CLAUDE.md"
        agent.add(*read(100 + number), user([reminder(f"Contents of {path}:\n{rules}")]))
    agent.work(holding=[RULE, TASK, revisions[-1]])

    assert (revisions[-2] in agent.spoken) != same_file


def test_a_skill_gives_way_rather_than_fail_a_turn(vm):
    agent, pasted = Agent(vm, "anthropic"), words(4_000, "pasted")
    agent.add(user(TASK), *read(50, content="Launching."), claude_skill(words(3_000, "skill")))
    agent.add(assistant("Done."), user(pasted))

    assert pasted in agent.spoken


def compacting(agent, number, messages):
    reply, answer = agent.dialect.write(messages)
    summary = {"type": "compaction", "content": f"Summary {number}."}
    return [reply | {"content": [summary, *reply["content"]]}, answer]


def test_only_the_summary_of_a_compacting_reply_is_a_floor(vm):
    agent, writing = Agent(vm, "anthropic"), call("w", "Write", path="a", content=words(9_000))
    agent.add(user(TASK), *read(0, "/work/a.py", file := words(600, "file")))
    agent.add(native=compacting(agent, 1, [assistant(None, writing), result("w", "Saved.")]))
    agent.add(*read(100, "/work/a.py", UNCHANGED))
    assert file in agent.spoken
    agent.work(holding=[TASK, "Summary 1."])


def test_a_harness_may_keep_a_request_whose_summary_was_moved(vm):
    agent = Agent(vm, "anthropic")
    kept = whole = agent.dialect.write([user([CLAUDE_MD, text(TASK)])])
    for number in range(24):
        prompt = agent.session.assemble(kept)
        assert prompt.cache_break != "branch" and agent.session.history() == whole
        step = agent.dialect.write(read(number))
        step = compacting(agent, number, read(number)) if number in (4, 18) else step
        kept, whole = [*prompt.messages, *step], [*whole, *step]
