"""Which of a Claude Code log's records make up the conversation as it ended.

Records name their parents. A rewind starts a branch, but so does every parallel call, a compaction
starts a new root, and Claude Code at times names a parent that it never wrote.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from clawvm.harnesses.logs import Record


def is_message(record: Record) -> bool:
    return record.kind in ("user", "assistant")


def is_boundary(record: Record) -> bool:
    return record.kind == "system" and record.fields.get("subtype") == "compact_boundary"


def preserved_segment(boundary: Record) -> Record:
    return boundary.optional_child("compactMetadata").optional_child("preservedSegment")


class Tree:
    def __init__(self, records: Sequence[Record]) -> None:
        self.nodes: list[Record] = []
        self._positions: dict[str | None, int] = {}
        for record in records:
            uuid = record.need("uuid", str) if is_message(record) else record.get("uuid", str)
            # A resumed or branched session writes old records again, with their links broken.
            if uuid and uuid not in self._positions:
                self._positions[uuid] = len(self.nodes)
                self.nodes.append(record)
        self.reply_of = dict(self._replies())
        """For the line of each assistant record, the first line of its reply."""

    def line_of(self, uuid: str | None) -> int | None:
        return self.nodes[self._positions[uuid]].line if uuid in self._positions else None

    def final_branch(self) -> list[Record]:
        """The path to the last message, with all the parts and results of its replies."""
        path = self._path()
        replies = {self.reply_of[line] for line in path if line in self.reply_of}
        waiting: set[str] = set()
        beside: set[int | None] = set()
        for node in self.nodes:
            if node.kind == "assistant":
                calls = _ids(node, "tool_use", "id")
                if self.reply_of[node.line] in replies:
                    beside.add(node.line)
                    waiting |= calls
                else:
                    waiting -= calls
            elif node.kind == "user":
                answered = _ids(node, "tool_result", "tool_use_id") & waiting
                waiting -= answered
                parent = self.line_of(node.get("parentUuid", str))
                # Such as the text of a skill, which hangs from the result of the call for it.
                annex = node.fields.get("isMeta") and parent in beside and parent not in path
                if answered or annex:
                    beside.add(node.line)
        return [node for node in self.nodes if node.line in path or node.line in beside]

    def _path(self) -> set[int]:
        lines: set[int] = set()
        earliest = at = self._message_before(len(self.nodes))
        while at >= 0:
            node = self.nodes[at]
            lines.add(node.line)
            earliest = min(earliest, at)
            if is_boundary(node):
                tail = preserved_segment(node).get("tailUuid", str)
                named = (node.get("logicalParentUuid", str), tail)
                found = (self._positions.get(uuid, at) for uuid in named)
                at = next((each for each in found if each < at), -1)
            elif (parent := node.get("parentUuid", str)) is None:
                break
            else:
                at = self._positions.get(parent, -1)
            if at < 0 or self.nodes[at].line in lines:
                at = self._message_before(earliest)
        return lines

    def _message_before(self, end: int) -> int:
        return next((at for at in reversed(range(end)) if is_message(self.nodes[at])), -1)

    def _replies(self) -> Iterator[tuple[int, int]]:
        current, first = None, 0
        for node in self.nodes:
            if node.kind == "assistant":
                id_ = node.child("message").get("id", str)
                if id_ is None or id_ != current:
                    current, first = id_, node.line
                yield node.line, first
            elif node.kind == "user" and not node.fields.get("isMeta"):
                # Some gateways give every reply the same id.
                current = current if _ids(node, "tool_result", "tool_use_id") else None


def _ids(node: Record, kind: str, field: str) -> set[str]:
    return {
        block.need(field, str) for block in node.child("message").blocks() if block.kind == kind
    }
