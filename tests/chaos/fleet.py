"""The agents' and the workers' processes."""

import contextlib
import multiprocessing
import os

from tests.support.waiting import wait_until

from . import agent, worker
from .journal import Journal
from .workload import AGENTS

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([agent.__name__, worker.__name__])


class CrashError(Exception):
    pass


def _run_with(environment, function, *arguments):
    os.environ.update(environment)
    function(*arguments)


class Fleet(contextlib.ExitStack):
    def __init__(self, folder, url, seed, *, drops, bug, queue_url, environment):
        super().__init__()
        self.agents, self.workers, self._folder = {}, [], folder
        self._arguments = lambda name: (folder, url, seed, name, drops, bug)
        self._options = ["--url", url, *(["--queue-url", queue_url] if queue_url else [])]
        self._options += ["--archive-after", "1s"]
        self._url, self._environment, self._archiver = url, environment, None
        self._journals = [Journal(folder / f"{name}.jsonl") for name in AGENTS]

    def start_agent(self, name):
        # One agent is not told where the archive is, and so has to ask the workers.
        environment = {} if name == "b" else self._environment
        self.agents[name] = process = self._start(environment, agent.run, *self._arguments(name))
        self.wait(lambda: any(r["pid"] == process.pid for r in self.records("started")), "it runs")

    def start_worker(self):
        log = self._folder / "workers.log"
        log.touch()
        ready = log.read_text().count("Ready.")
        self.workers.append(self._start(self._environment, worker.run, log, self._options))
        self.wait(lambda: log.read_text().count("Ready.") > ready, "a worker is ready")

    def start_archiver(self):
        if self._environment:
            arguments = self._folder / "archiver.log", self._url
            self._archiver = self._start(
                self._environment, worker.archive_again_and_again, *arguments
            )

    def kill_archiver(self):
        if self._archiver:
            self._archiver.kill()
            self._archiver.join()
            self._archiver = None

    def kill_movers(self):
        """Returns how many workers there were."""
        self.kill_archiver()
        workers, self.workers = self.workers, []
        for process in workers:
            process.kill()
            process.join()
        return len(workers)

    def processes(self):
        return [*self.agents.values(), *self.workers, *filter(None, [self._archiver])]

    def _start(self, environment, function, *arguments):
        process = _processes.Process(target=_run_with, args=(environment, function, *arguments))
        process.start()
        self.callback(process.join)
        self.callback(process.kill)
        return process

    def records(self, event=None):
        every = (record for journal in self._journals for record in journal.read())
        return [record for record in every if event in (None, record["event"])]

    def wait(self, condition, what):
        def holds():
            if crashes := self.records("crashed"):
                raise CrashError(crashes[0]["error"])
            if not all(process.is_alive() for process in self.workers):
                raise CrashError("A worker ended by itself. See workers.log.")
            return condition()

        wait_until(holds, what)

    def wait_for_progress(self, operations):
        goal = len(self.records("acknowledged")) + operations
        self.wait(lambda: len(self.records("acknowledged")) >= goal, "the agents get on")

    def signal_all(self, file, answer):
        (self._folder / file).touch()
        self.wait(lambda: len(self.records(answer)) == len(AGENTS), f"every agent answers {file}")
