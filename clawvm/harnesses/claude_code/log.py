"""Claude Code's logs, as in ~/.claude/projects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile

from clawvm.formats.base import Json
from clawvm.formats.values import leaves
from clawvm.harnesses.claude_code.tree import Tree, is_boundary, is_message, preserved_segment
from clawvm.harnesses.conversation import FORMAT, AnthropicLogBuilder, LoggedMessages, said
from clawvm.harnesses.logs import Compaction, HarnessLog, Record

_KINDS = frozenset(
    {
        "user",
        "assistant",
        "system",
        "attachment",
        "progress",
        "summary",
        "file-history-snapshot",
        "queue-operation",
        "last-prompt",
        "permission-mode",
        "ai-title",
        "custom-title",
        "agent-name",
        "pr-link",
        "tag",
        "mode",
        "api-request",
        "api-request-blob",
        "api-request-route",
        "api-request-shape",
        "atis-latch",
        "call-started",
        "cost-state",
        "tools-used",
    }
)


def recognises(record: Json) -> bool:
    return "type" in record and (
        "parentUuid" in record or "leafUuid" in record or record.keys() >= {"uuid", "sessionId"}
    )


def read(records: Sequence[Record]) -> HarnessLog:
    log = HarnessLog(format=FORMAT)
    log.unknown.update(record.kind for record in records if record.kind not in _KINDS)
    # Records of unknown kinds stay in the tree, as the chain of parents runs through them.
    own = [record for record in records if not record.fields.get("isSidechain")]
    in_subagents_file = not any(map(is_message, own))
    tree = Tree(records if in_subagents_file else own)
    branch = tree.final_branch()
    if not in_subagents_file:
        log.left_out["subagent"] = _count(records) - _count(own)
    log.left_out["rewound"] = _count(tree.nodes) - _count(branch)

    conversation = AnthropicLogBuilder()
    for record in branch:
        if record.kind == "assistant" and not record.fields.get("isApiErrorMessage"):
            reply = record.child("message")
            blocks = [block.fields for block in reply.blocks()]
            conversation.add_reply(record, blocks, tree.reply_of[record.line], _model(reply))
        elif record.kind == "user" and not record.fields.get("isCompactSummary"):
            conversation.add_user(record, record.child("message").fields["content"])
        elif prompt := _queued_prompt(record):
            conversation.add_user(record, prompt)
    messages = conversation.finish()
    log.messages, log.models = messages.messages, messages.models
    log.compactions = list(_compactions(tree, branch, messages))
    if branch:
        # The last record's, since a resumed session begins with records of the one before it.
        session, agent = (branch[-1].get(name, str) for name in ("sessionId", "agentId"))
        log.id = f"{session}-{agent}" if session and in_subagents_file else session
    return log


def _count(records: Sequence[Record]) -> int:
    return sum(map(is_message, records))


def _model(reply: Record) -> str:
    # Claude Code writes some replies itself, such as "No response requested."
    return "" if reply.model == "<synthetic>" else reply.model


def _queued_prompt(record: Record) -> list[Json]:
    """What the user typed while the agent was working."""
    if record.kind != "attachment":
        return []
    attachment = record.child("attachment")
    queued = attachment.fields.get("type") == "queued_command"
    return [block.fields for block in attachment.blocks("prompt")] if queued else []


def _compactions(
    tree: Tree, branch: Sequence[Record], messages: LoggedMessages
) -> Iterator[Compaction]:
    in_boundary = False
    for position, record in enumerate(branch):
        at = messages.before(record.line)
        is_summary = bool(record.fields.get("isCompactSummary"))
        # Early versions wrote a summary with no boundary before it.
        if is_boundary(record) or (is_summary and not in_boundary):
            rest = (branch[each] for each in range(position, len(branch)))
            after = list(takewhile(lambda each: each.kind != "assistant", rest))
            segment = preserved_segment(record)
            head, tail = (tree.line_of(segment.get(end, str)) for end in ("headUuid", "tailUuid"))
            kept = (messages.before(head), messages.before(tail + 1)) if head and tail else (0, 0)
            yield Compaction(
                line=record.line,
                at=at,
                kept=range(*kept),
                added=[said(text) for text in map(_restored, after) if text],
                readable=any(each.fields.get("isCompactSummary") for each in after),
            )
        elif record.kind == "system" and record.fields.get("subtype") == "microcompact_boundary":
            calls = record.optional_child("microcompactMetadata").get("compactedToolIDs", list)
            cleared = frozenset(map(str, calls or ()))
            yield Compaction(line=record.line, at=at, kept=range(at), cleared=cleared)
        in_boundary = is_boundary(record) or (in_boundary and not is_message(record))


def _restored(record: Record) -> str:
    """The text of a summary, or of a file, plan or skill that is attached to one."""
    if record.kind == "user" and record.fields.get("isCompactSummary"):
        return "\n".join(each.get("text", str) or "" for each in record.child("message").blocks())
    if record.kind == "attachment" and not _queued_prompt(record):
        return "\n".join(leaves(record.fields["attachment"]))
    return ""
