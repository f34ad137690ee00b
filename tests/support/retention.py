"""Writing in the past, and sweeping now."""

import time
from unittest import mock

from clawvm.engine.retention.sweep import Retention, apply_retention

DAY = 86_400


def days_ago(days):
    """Whatever is committed inside has that age."""
    now = time.time
    return mock.patch("time.time", lambda: now() - days * DAY)


def sweep(vm, *, dry_run=False, **days):
    retention = Retention(**{kind: int(each * DAY) for kind, each in days.items()})
    return vm.engine.run(apply_retention(vm.engine.context, retention, dry_run=dry_run))


def gone(found):
    """Map each scope's id to what went whole."""
    return {each.id: each.whole for each in found}
