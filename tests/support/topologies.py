"""Real Sentinel and Cluster set-ups on loopback, tuned to notice a failure within seconds.

    with Cluster() as cluster:            # or Sentinel(), or Single()
        vm = ClawVM(cluster.url)
        old = cluster.fail_over()         # SIGKILL a primary, and wait for its successor
        cluster.heal()                    # restart what is dead, and wait for the replicas

Each `Node` is a `RedisServer`: it has `kill()`, `start()` and `client()`, and keeps its port, data
and role over a restart. Positional arguments are more Redis options for the nodes that hold data.
"""

import contextlib
import itertools
import random
import signal
import socket
import subprocess

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from .redis_server import RedisServer
from .waiting import wait_until

HOST = "127.0.0.1"

# Below the ephemeral range, so that no outgoing connection takes the port of a node that is down.
_ports = itertools.cycle(random.SystemRandom().sample(range(10_000, 32_000), 22_000))


def quiet_port():
    while True:
        port = next(_ports)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, port))
            return port


def _eventually(condition, what):
    def holds():
        try:
            return condition()
        except (redis.RedisError, LookupError):
            return False

    wait_until(holds, what)


class Node(RedisServer):
    """Its settings are in a file, which Redis rewrites when the node's role changes."""

    def __init__(self, *config, password=None, lines=(), sentinel=False):
        super().__init__(password=password)
        self.port = quiet_port()
        self.address = f"{HOST}:{self.port}"
        self._options = ["--sentinel"] if sentinel else [str(argument) for argument in config]
        self._lines = [f"bind {HOST}", f"port {self.port}", *lines]
        if password:
            self._lines.append(f"requirepass {password}")
        if not sentinel:
            self._lines += ["appendonly yes", 'save ""', "repl-diskless-sync-delay 0"]
            self._lines += [f"masterauth {password}"] if password else []

    @property
    def alive(self):
        return self.process.poll() is None

    def start(self):
        file = self.folder / "redis.conf"
        if not file.exists():
            file.write_text("\n".join([*self._lines, f"unixsocket {self.socket}", ""]))
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.binary, file, *self._options],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_until(self._answers, "the node answers")

    def command(self, *arguments):
        """The reply as Redis gave it, with text decoded."""
        with self.client(decode_responses=True, protocol=2, socket_timeout=30) as client:
            client.response_callbacks.clear()
            return client.execute_command(*arguments)

    def info(self):
        with self.client() as client:
            return client.info()


class Topology:
    url: str
    replicas = 0
    """How many each primary has."""

    def __init__(self, *config, password=None):
        self._config, self._password = config, password
        self._login = f":{password}@" if password else ""
        self.nodes, self.sentinels = [], []

    def __enter__(self):
        with contextlib.ExitStack() as self._running:
            self._build()
            self.heal()
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def primaries(self):
        return [node for node in self.nodes if node.alive and node.info()["role"] == "master"]

    def primary(self, key=""):
        """The node that takes writes to this key."""
        return self.nodes[0]

    def replicas_of(self, primary):
        alive = (node for node in self.nodes if node.alive)
        return [node for node in alive if node.info().get("master_port") == primary.port]

    def fail_over(self, key=""):
        """Kill this key's primary and wait until another has its place. Returns the dead one."""
        old = self.primary(key)
        old.kill()
        self.wait_for_successor(old, key)
        return old

    @contextlib.contextmanager
    def cut_off(self, primary):
        """Inside the block, nothing that this primary writes reaches its replicas."""
        replicas = self.replicas_of(primary)
        for node in replicas:
            node.process.send_signal(signal.SIGSTOP)
        try:
            # Or the kernel would keep the writes for them.
            primary.command("CLIENT", "KILL", "TYPE", "replica")
            yield
        finally:
            for node in replicas:
                node.process.send_signal(signal.SIGCONT)

    def wait_for_successor(self, old, key=""):
        _eventually(lambda: self.primary(key) is not old and self._agreed(), "a replica takes over")

    def heal(self):
        """Restart every dead node, and wait until the set-up can take another failure."""
        for node in [*self.nodes, *self.sentinels]:
            if not node.alive:
                node.start()
        _eventually(self._whole, "every replica follows its primary")

    def _add(self, *config, **options):
        node = Node(*self._config, *config, password=self._password, **options)
        self.nodes.append(self._running.enter_context(node))
        return node

    def _agreed(self):
        return True

    def _whole(self):
        infos = [node.info() for node in self.nodes]
        primaries = [info for info in infos if info["role"] == "master"]
        return (
            len(primaries) * (1 + self.replicas) == len(infos)
            and all(i["role"] == "master" or i["master_link_status"] == "up" for i in infos)
            and all(
                i[f"slave{n}"]["state"] == "online" for i in primaries for n in range(self.replicas)
            )
            # After a full copy, a replica has no append-only file until it has written a new one.
            and not any(i["aof_rewrite_in_progress"] or i["aof_rewrite_scheduled"] for i in infos)
            and self._agreed()
        )


class Single(Topology):
    """One server, for tests that run on every topology."""

    def _build(self):
        self.url = f"redis://{self._login}{self._add().address}"


class Sentinel(Topology):
    NAME = "clawvm"

    def __init__(self, *config, replicas=2, sentinels=3, password=None, sentinel_password=None):
        super().__init__(*config, password=password)
        self.replicas, self._count, self._sentinel_password = replicas, sentinels, sentinel_password

    def primary(self, key=""):
        sentinel = next(each for each in self.sentinels if each.alive)
        port = self._view(sentinel)
        return next(node for node in self.nodes if node.port == port)

    def _build(self):
        first = self._add()
        for _ in range(self.replicas):
            self._add(lines=[f"replicaof {HOST} {first.port}"])
        _eventually(lambda: first.info()["connected_slaves"] == self.replicas, "replicas connect")
        lines = [
            f"sentinel monitor {self.NAME} {HOST} {first.port} {self._count // 2 + 1}",
            f"sentinel down-after-milliseconds {self.NAME} 1000",
            f"sentinel failover-timeout {self.NAME} 3000",
            f"sentinel parallel-syncs {self.NAME} {self.replicas}",
            *([f"sentinel auth-pass {self.NAME} {self._password}"] if self._password else []),
        ]
        for _ in range(self._count):
            node = Node(lines=lines, sentinel=True, password=self._sentinel_password)
            self.sentinels.append(self._running.enter_context(node))
            # By default, a former primary is left to itself for eight seconds.
            periods = ("info-period", 500, "publish-period", 250, "tilt-period", 1000)
            node.command("SENTINEL", "DEBUG", *periods)
        addresses = ",".join(each.address for each in self.sentinels)
        self.url = f"redis+sentinel://{self._login}{addresses}/{self.NAME}"
        if self._sentinel_password:
            self.url += f"?sentinel_password={self._sentinel_password}"

    def _view(self, sentinel):
        return int(sentinel.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.NAME)[1])

    def _agreed(self):
        primary = self.primary()
        views = {self._view(each) for each in self.sentinels if each.alive}
        return views == {primary.port} and primary.info()["role"] == "master"

    def _whole(self):
        for sentinel in self.sentinels:
            primary = _fields(sentinel.command("SENTINEL", "MASTER", self.NAME))
            replicas = map(_fields, sentinel.command("SENTINEL", "REPLICAS", self.NAME))
            states = [(each["flags"], each["master-link-status"]) for each in replicas]
            if (
                primary["flags"] != "master"
                or int(primary["num-other-sentinels"]) != self._count - 1
                or states != [("slave", "ok")] * self.replicas
            ):
                return False
        return super()._whole()


class Cluster(Topology):
    SHARDS = 3

    def __init__(self, *config, replicas=1, password=None):
        super().__init__(*config, password=password)
        self.replicas = replicas

    def primary(self, key=""):
        port = self._owner(next(node for node in self.nodes if node.alive), _slot(key))
        return next(node for node in self.nodes if node.port == port)

    @contextlib.contextmanager
    def moving_slot(self, key):
        """Move this key's slot to another shard. Inside the block, the move is under way.

        It gives a function that moves so many of the slot's keys. The rest go at the end.
        """
        slot, source = _slot(key), self.primary(key)
        target = next(node for node in self.primaries() if node is not source)
        target.command("CLUSTER", "SETSLOT", slot, "IMPORTING", _id(source))
        source.command("CLUSTER", "SETSLOT", slot, "MIGRATING", _id(target))

        def move(count=1_000):
            if keys := source.command("CLUSTER", "GETKEYSINSLOT", slot, count):
                login = ("AUTH", self._password) if self._password else ()
                source.command("MIGRATE", HOST, target.port, "", 0, 30_000, *login, "KEYS", *keys)
            return len(keys)

        yield move
        while move():
            pass
        for node in dict.fromkeys([target, source, *self.primaries()]):
            node.command("CLUSTER", "SETSLOT", slot, "NODE", _id(target))
        _eventually(self._agreed, "every node knows where the slot is")

    def move_slot(self, key):
        with self.moving_slot(key):
            pass

    def _build(self):
        buses = [quiet_port() for _ in range(self.SHARDS * (1 + self.replicas))]
        lines = [
            "cluster-enabled yes",
            f"cluster-announce-ip {HOST}",
            "cluster-node-timeout 1500",
            "cluster-replica-validity-factor 0",
            "cluster-allow-replica-migration no",
            "repl-ping-replica-period 1",
        ]
        for number, bus in enumerate(buses):
            node = self._add(lines=[*lines, f"cluster-port {bus}"])
            node.command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        primaries = self.nodes[: self.SHARDS]
        for number, node in enumerate(primaries):
            first, end = (REDIS_CLUSTER_HASH_SLOTS * n // self.SHARDS for n in (number, number + 1))
            node.command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for (node, _), (other, bus) in itertools.combinations(
            zip(self.nodes, buses, strict=True), 2
        ):
            node.command("CLUSTER", "MEET", HOST, other.port, bus)
        for node, primary in zip(self.nodes[self.SHARDS :], itertools.cycle(primaries)):
            follow = ("CLUSTER", "REPLICATE", _id(primary))
            _eventually(lambda node=node, follow=follow: node.command(*follow), "the nodes meet")
        addresses = ",".join(node.address for node in primaries)
        self.url = f"redis+cluster://{self._login}{addresses}"

    def _owner(self, node, slot):
        return next(port for first, last, port in _ranges(node) if first <= slot <= last)

    def _agreed(self):
        alive = [node for node in self.nodes if node.alive]
        return len({_ranges(node) for node in alive}) == 1 and all(
            "cluster_state:ok" in node.command("CLUSTER", "INFO") for node in alive
        )

    def _whole(self):
        for node in self.nodes:
            view = node.command("CLUSTER", "NODES")
            if "fail" in view or view.count("slave") != self.SHARDS * self.replicas:
                return False
        # A replica that has received nothing yet does not stand for election.
        offsets = (node.info().get("slave_repl_offset", 1) for node in self.nodes)
        return all(offsets) and super()._whole()


def _fields(reply):
    return dict(zip(reply[::2], reply[1::2], strict=True))


def _slot(key):
    return key_slot(key.encode())


def _id(node):
    return node.command("CLUSTER", "MYID")


def _ranges(node):
    slots = node.command("CLUSTER", "SLOTS")
    return tuple(sorted((first, last, primary[1]) for first, last, primary, *_ in slots))
