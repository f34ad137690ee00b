"""One of several processes that write the same two pages, printing each acknowledged write."""

import sys

from clawvm import ClawVM, ConflictError

APPENDS, INCREMENTS = 500, 100
WRITES = APPENDS + INCREMENTS


def is_increment(number):
    return number % (WRITES // INCREMENTS) == 0


def increment(memory, name):
    page = memory.get("counter")
    version, content = page.version, page.content
    while True:
        try:
            counted = {"count": content["count"] + 1, "by": name}
            return memory.replace("counter", counted, version=version)
        except ConflictError as conflict:
            version, content = conflict.version, conflict.content


def main(url, namespace, writer, first):
    memory = ClawVM(url, namespace, timeout=60).user("u1")
    for number in range(int(first), WRITES):
        name = f"{writer}/{number}"
        if not is_increment(number):
            # After a kill, the key decides whether the write in flight is done again.
            with memory.transaction(key=name) as tx:
                tx.append("log", name)
        elif number > int(first) or name not in counted_by(memory):
            increment(memory, name)
        print(number, flush=True)


def counted_by(memory):
    return [page.content["by"] for page in memory.history("counter")[1:]]


if __name__ == "__main__":
    main(*sys.argv[1:])
