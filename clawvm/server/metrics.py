"""Prometheus metrics. They need no token, so by default no label names anyone.

The series named `clawvm_store_*` and `clawvm_tenant_*` are read from Redis, so they cover every
client, and are the same on every replica.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from clawvm.core.errors import StoreUnavailableError
from clawvm.core.faults import FaultKind
from clawvm.engine.tasks import longest_wait
from clawvm.store import outbox, status, usage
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
    "clawvm_store_objects_to_delete": "Objects in the archive that wait to be deleted.",
}
# The rest are store-wide too. Those with a label map each of its values to a figure.
_LABELLED_GAUGES = {
    "clawvm_store_sessions": ("Sessions that are live in Redis, or archived.", "state"),
    "clawvm_tenant_stored_bytes": ("A tenant's bytes, in Redis and in the archive.", "tenant"),
    "clawvm_tenant_stored_bytes_limit": ("The most bytes that a tenant may store.", "tenant"),
}
_STORE_COUNTERS = {
    "turns": ("Turns taken by all clients.", None),
    "tokens": ("Tokens in all clients' requests.", None),
    "cached_tokens": ("Those tokens that repeated the previous prefix.", None),
    "repacks": ("All clients' turns that made a new layout.", "reason"),
    "faults": ("Faults that all clients' turns reported.", "kind"),
}
_COUNTING_SECONDS = 0.25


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


def measure_store(log: Log, values: dict[str, Any], name_tenants: bool) -> Op[None]:
    """Fills in what it can: INFO comes last, as a managed Redis may refuse it."""
    has_data = yield from status.has_data(log)
    values["clawvm_redis_up"] = 1
    values["clawvm_outbox_age_seconds"] = (yield from longest_wait(log)) if has_data else 0
    if has_data:
        yield from _measure_usage(log, values, str if name_tenants else _pseudonym)
    shards = []
    for primary in (yield from status.primaries(log)):
        fields = yield from status.info(log, primary, "memory")
        shards.append({name: int(fields[field]) for name, field in _MEMORY if field in fields})
    # Writes fail when any shard is full.
    fullest = max(shards, key=lambda shard: shard.get("used", 0) / (shard.get("max") or 1))
    values |= {f"clawvm_redis_memory_{name}_bytes": size for name, size in fullest.items()}


def _pseudonym(tenant: str) -> str:
    return hashlib.sha256(tenant.encode()).hexdigest()[:12]


def _measure_usage(log: Log, values: dict[str, Any], label_of: Callable[[str], str]) -> Op[None]:
    namespaces = yield from outbox.namespaces(log)
    # What an older release stored is counted a little at each scrape, until it is done.
    deadline = time.monotonic() + _COUNTING_SECONDS
    for namespace in namespaces:
        if log.manifest.is_current and time.monotonic() < deadline:
            with suppress(StoreUnavailableError):
                yield from usage.count_older_scopes(log, namespace, deadline)
    totals = yield from usage.totals(log)
    values["clawvm_store_sessions"] = {"live": totals.live, "archived": totals.archived}
    values["clawvm_store_objects_to_delete"] = totals.released
    values["clawvm_tenant_stored_bytes"] = {label_of(n): totals.stored[n] for n in namespaces}
    # A series that starts at its first event has no increase to alert on.
    counts = {f"faults {kind}": 0 for kind in get_args(FaultKind)} | totals.counts
    for name, (_, label) in _STORE_COUNTERS.items():
        parts = {key.partition(" ")[2]: n for key, n in counts.items() if key.split()[0] == name}
        values[f"clawvm_store_{name}"] = parts if label else totals.counts[name]
    with suppress(StoreUnavailableError):  # One tenant's damaged settings must not hide the rest.
        limits = yield from log.tenants.limits(namespaces)
        values["clawvm_tenant_stored_bytes_limit"] = {label_of(n): limits[n] for n in limits}


class _Measured(Collector):
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def collect(self) -> Iterator[Metric]:
        for name, value in self._values.items():
            counter = _STORE_COUNTERS.get(name.removeprefix("clawvm_store_"))
            about, label = counter or _LABELLED_GAUGES.get(name) or (STORE_GAUGES[name], None)
            kind = CounterMetricFamily if counter else GaugeMetricFamily
            family = kind(name, about, labels=[label] if label else [])
            for each, figure in value.items() if label else [(None, value)]:
                family.add_metric([each] if label else [], figure)
            yield family


def as_gauges(values: dict[str, Any]) -> CollectorRegistry:
    """A new registry for each scrape, so that what could not be measured is absent, not stale."""
    registry = CollectorRegistry()
    registry.register(_Measured(values))
    return registry
