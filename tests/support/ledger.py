"""A tenant's usage, limit and audit records, as an operator reaches them."""

from clawvm.admin.backup import dump_namespace
from clawvm.store import audit
from clawvm.store.tenants import TenantSettings
from clawvm.store.usage import stored_bytes


def used(vm):
    return vm.engine.run(stored_bytes(vm.engine.log, vm.engine.namespace))


def measured(vm):
    """The bytes that an export finds."""
    return sum(dump.size for dump in dump_namespace(vm.engine))


def set_limit(vm, limit):
    settings = TenantSettings(stored_bytes=limit)
    vm.engine.run(vm.engine.log.tenants.write(vm.engine.namespace, settings))


def records(vm, limit=1_000, **query):
    engine = vm.engine
    return engine.run(audit.find(engine.log, engine.namespace, audit.Query(**query), limit)).records


def who(vm, **query):
    return [(each["action"], each["actor"]) for each in records(vm, **query)]
