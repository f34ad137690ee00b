"""Two ways for a test's own Redis to be down."""

import signal
from contextlib import contextmanager

SHARED_RULE = "Never promise a refund."
ANNS_RULE = "Ann is allergic to penicillin."
BOBS_RULE = "Bob takes no calls before ten."


@contextmanager
def killed(store):
    store.kill()
    try:
        yield
    finally:
        store.start()


@contextmanager
def frozen(store):
    store.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        store.process.send_signal(signal.SIGCONT)


def write_rules(vm):
    vm.shared.create("refunds", SHARED_RULE, type="constraint")
    vm.user("ann").create("health", ANNS_RULE, type="constraint")
    vm.user("bob").create("calls", BOBS_RULE, type="constraint")
