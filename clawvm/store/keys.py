"""Where a scope lives in Redis.

A scope's keys start with `clawvm:{pN}:NAMESPACE:KIND:ID`, with the names percent-encoded. `{pN}` is
the hash tag of its partition.

    :log             stream   its commits
    :text            hash     its text as JSON, by the names in `turn/refs.py`
    :guards          hash     the last commit that wrote each guard
    :receipts        hash     idempotency keys, which `:receipt-expiry` ages
    :snapshot        string   the page table at some cursor

`Keys` describes a scope's other keys, and `Partition` the listings, of which none grows with the
number of turns. The modules that own the remaining keys describe them: `ledger.py`, `audit.py`,
`ages.py`, `erasure_markers.py`, `tenants.py`, `rates.py`, `embedding_model.py` and `archive/`.
"""

from __future__ import annotations

import zlib
from typing import NamedTuple
from urllib.parse import quote, unquote

from clawvm.core.pages import ScopeKind

MANIFEST = "clawvm:manifest"
ARCHIVE = "clawvm:{p0}:archive"
"""The name of the object that marks this store's archive."""
OUTBOX = "outbox"
"""The task that every commit to a session makes due."""
# For a new store; the manifest has an existing one's. Few counts spread their hash tags as evenly:
# no shard of 2, 3, 4 or 6 gets more than 1.09 of its share, where 64 would give one of six 1.22.
PARTITIONS = 72


def escape(name: str) -> str:
    """Leaves no separator, hash tag or glob character, so that any two names stay apart."""
    return quote(name, safe="")


class Scope(NamedTuple):
    namespace: str
    kind: ScopeKind
    id: str = ""

    @property
    def path(self) -> str:
        return f"{escape(self.namespace)}:{self.kind}:{escape(self.id)}"

    @classmethod
    def from_path(cls, path: str) -> Scope:
        namespace, kind, id_ = path.split(":")
        return cls(unquote(namespace), kind, unquote(id_))  # type: ignore[arg-type]


class Partition(NamedTuple):
    """Keys that share a hash tag, and so a shard of a cluster."""

    number: int

    @property
    def prefix(self) -> str:
        return f"clawvm:{{p{self.number}}}"

    @property
    def outbox(self) -> str:
        """Scopes with work pending, by when it is due."""
        return f"{self.prefix}:outbox"

    @property
    def tasks(self) -> str:
        """The names of the tasks that a scope here has been due for."""
        return f"{self.prefix}:tasks"

    def due(self, task: str) -> str:
        """Scopes that a task has work in, by when it is due."""
        return self.outbox if task == OUTBOX else f"{self.prefix}:task/{task}:due"

    def failures(self, task: str) -> str:
        """Scopes on which a task has failed, with how often."""
        return f"{self.prefix}:task/{task}:failures"

    @property
    def version_1_failures(self) -> str:
        return f"{self.prefix}:failures"

    @property
    def namespaces(self) -> str:
        return f"{self.prefix}:namespaces"

    @property
    def live(self) -> str:
        """The sessions that are in Redis, by when each was last written or brought back."""
        return f"{self.prefix}:live"

    @property
    def uploads(self) -> str:
        """Objects that are being written to the archive, by when they can be forgotten."""
        return f"{self.prefix}:uploads"

    @property
    def released(self) -> str:
        """Objects in the archive that no stub names, by the time from which they may go."""
        return f"{self.prefix}:released"

    def scopes(self, namespace: str) -> str:
        """A namespace's scopes, by the time of their last commit."""
        return f"{self.prefix}:{escape(namespace)}:scopes"

    @property
    def usage(self) -> str:
        """The bytes that each namespace stores."""
        return f"{self.prefix}:usage"

    @property
    def counts(self) -> str:
        """The counters behind the metrics."""
        return f"{self.prefix}:counts"

    def sizes(self, namespace: str) -> str:
        """The bytes that each of a namespace's scopes stores, whether or not it is archived."""
        return f"{self.prefix}:{escape(namespace)}:sizes"

    def settings(self, namespace: str) -> str:
        """A namespace's limits and retention. Only the first partition has them."""
        return f"{self.prefix}:{escape(namespace)}:settings"

    def audit(self, namespace: str, action: str) -> str:
        """A namespace's audit records of one action."""
        return f"{self.prefix}:{escape(namespace)}:audit:{action}"

    def waiting(self, namespace: str, digest: str) -> str:
        """The proxy's unnamed sessions that a request with this digest may continue."""
        return f"{self.prefix}:{escape(namespace)}:waiting:{digest}"

    def forward(self, namespace: str, digest: str) -> str:
        """Where the proxy's response id with this digest leads at the provider."""
        return f"{self.prefix}:{escape(namespace)}:forward:{digest}"

    def sessions_of(self, namespace: str, user: str) -> str:
        return f"{self.prefix}:{escape(namespace)}:owner:{escape(user)}:sessions"

    def remembered(self, namespace: str, user: str, group: str) -> str:
        """A user's remembering sessions, each with the last commit that changed its messages."""
        return f"{self.prefix}:{escape(namespace)}:owner:{escape(user)}:remembered:{escape(group)}"


class Keys:
    def __init__(self, scope: Scope, partitions: int) -> None:
        self.path = scope.path
        self.partition = Partition(zlib.crc32(self.path.encode()) % partitions)
        base = f"{self.partition.prefix}:{self.path}"
        self.log = f"{base}:log"
        self.text = f"{base}:text"
        self.guards = f"{base}:guards"
        self.snapshot = f"{base}:snapshot"
        self.receipts = f"{base}:receipts"
        self.receipt_expiry = f"{base}:receipt-expiry"
        self.links = f"{base}:links"
        """An unnamed session's `waiting` keys. It expires with them, and is not exported."""
        self.latest_links = f"{base}:latest-links"
        """Those of them where it waits now."""
        self.indexes = f"{base}:indexes"
        """Checkpoints of the scope's search indexes. Like the next, it is not exported."""
        self.remembered_indexes = f"{base}:remembered-indexes"
        """Of a user's scope: checkpoints of the indexes of their sessions, by group."""
        self.own = (
            self.log,
            self.text,
            self.guards,
            self.snapshot,
            self.receipts,
            self.receipt_expiry,
        )
        partition = self.partition
        self.listings = (partition.outbox, partition.scopes(scope.namespace), partition.live)

    @property
    def upload(self) -> str:
        """The claim of whoever is moving the session to the archive."""
        return f"{self.log}:upload"

    @property
    def lent(self) -> str:
        """Where a worker leaves the session's object for a process that asked for it."""
        return f"{self.log}:lent"

    @property
    def restoring(self) -> list[str]:
        """Where a restore builds each of `own` out of sight, then the key that names its dump."""
        return [*(f"{key}:restoring" for key in self.own), f"{self.log}:restoring-from"]
