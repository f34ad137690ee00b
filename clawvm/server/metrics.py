"""Prometheus metrics. They need no token, so no label names a tenant, a user or a session."""

from __future__ import annotations

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from clawvm.core.faults import FaultKind
from clawvm.engine.tasks import longest_wait
from clawvm.store import status
from clawvm.store.effects import Op
from clawvm.store.log import Log
from clawvm.turn.render.prompt import Prompt

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_TOKENS = [1_000 * 2**n for n in range(11)]
_CONFLICTS = ("VERSION_CONFLICT", "DESTRUCTIVE_OP", "ALREADY_EXISTS", "NOT_FOUND")
_MEMORY = (("used", "used_memory"), ("max", "maxmemory"))
STORE_GAUGES = {
    "clawvm_redis_up": "Whether Redis answered this scrape.",
    "clawvm_redis_memory_used_bytes": "The memory that Redis, or its fullest shard, uses.",
    "clawvm_redis_memory_max_bytes": "Redis's maxmemory; 0 if it has none.",
    "clawvm_outbox_age_seconds": "How long the oldest due work has waited for a worker.",
}


class Metrics:
    """What this replica has served."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"clawvm_{name}", about, labels, registry=registry)

        self.turn_seconds = Histogram(
            "clawvm_turn_seconds", "Time to assemble a turn.", buckets=_SECONDS, registry=registry
        )
        self._tokens = Histogram(
            "clawvm_turn_tokens", "Tokens in a turn's request.", buckets=_TOKENS, registry=registry
        )
        self._cached = counter("cached_tokens", "Tokens that repeated the previous prefix.")
        self._repacks = counter("repacks", "Turns that made a new layout.", "reason")
        self._faults = counter("faults", "Faults that turns reported.", "kind")
        self.conflicts = counter("conflicts", "Writes refused as conflicts.", "code")
        self.requests = counter("http_requests", "Requests answered.", "method", "route", "status")
        # A series that starts at its first event has no increase to alert on.
        for kind in get_args(FaultKind):
            self._faults.labels(kind)
        for code in _CONFLICTS:
            self.conflicts.labels(code)

    def count_turn(self, prompt: Prompt) -> None:
        self._tokens.observe(prompt.tokens)
        self._cached.inc(prompt.cached_tokens)
        if prompt.repack:
            self._repacks.labels(prompt.repack).inc()
        for fault in prompt.faults:
            self._faults.labels(fault.kind).inc()
        for rejection in prompt.rejected:
            if rejection.code in _CONFLICTS and rejection.by == "model":
                self.conflicts.labels(rejection.code).inc()


def measure_store(log: Log, values: dict[str, float]) -> Op[None]:
    """Fills in what it can: INFO comes last, as a managed Redis may refuse it."""
    has_data = yield from status.has_data(log)
    values["clawvm_redis_up"] = 1
    values["clawvm_outbox_age_seconds"] = (yield from longest_wait(log)) if has_data else 0
    shards = []
    for primary in (yield from status.primaries(log)):
        fields = yield from status.info(log, primary, "memory")
        shards.append({name: int(fields[field]) for name, field in _MEMORY if field in fields})
    # Writes fail when any shard is full.
    fullest = max(shards, key=lambda shard: shard.get("used", 0) / (shard.get("max") or 1))
    values |= {f"clawvm_redis_memory_{name}_bytes": size for name, size in fullest.items()}


def as_gauges(values: dict[str, float]) -> CollectorRegistry:
    """A new registry for each scrape, so that what could not be measured is absent, not stale."""
    registry = CollectorRegistry()
    for name, value in values.items():
        Gauge(name, STORE_GAUGES[name], registry=registry).set(value)
    return registry
