"""One installation that many drills share, and what must hold after each."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import PIPE

from tests.drills import estate
from tests.support import remotes
from tests.support.sandbox import Sandbox
from tests.support.servers import Installation, Postgres, Process, wait_for

SHORT_LEASE = {"LOCKSTEP_LEASE_SECONDS": "6"}
_NO_OTHER_JOBS = {"LOCKSTEP_FOLLOW_SECONDS": "3600", "LOCKSTEP_VERSIONS_HOURS": "0"}
ENDS_WITHIN = 10  # seconds, for an engine and its providers


class Console:
    """Calls the functions of console.py."""

    def __init__(self, installation):
        env, self._log = installation.env, installation.folder / "console.log"
        command = [sys.executable, "-P", str(Path(__file__).with_name("console.py"))]
        with self._log.open("a") as errors:
            self.popen = subprocess.Popen(command, env=env, stdin=PIPE, stdout=PIPE, stderr=errors, text=True)

    def __call__(self, *call):
        print(json.dumps(call), file=self.popen.stdin, flush=True)
        answer = self.popen.stdout.readline()
        assert answer, f"the console failed in {call}:\n{self._log.read_text()}"
        return json.loads(answer)

    def close(self):
        self.popen.communicate()


class Site:
    def __init__(self, folder: Path, postgres: Postgres | None, *, timed: bool):
        """With PostgreSQL it is a team's, and otherwise embedded. `timed` holds engines to their 10 seconds."""
        self.folder, self.postgres, self.timed = folder.resolve(), postgres, timed
        self.box, self.upstream = Sandbox(self.folder / "sandbox"), estate.Upstream()
        self.installation = Installation(self.folder, self.box.env | _NO_OTHER_JOBS)
        self._workers, self._checked = {}, 0

    @contextmanager
    def running(self, names=("green", "red", "other"), *, provider=False):
        with ExitStack() as stack:
            url = stack.enter_context(remotes.serve(self.upstream))
            stack.callback(self._stop)
            if self.postgres:
                self.installation.for_a_team(self.postgres)
            else:  # so long that no drill can pass by waiting it out
                self.installation.env["LOCKSTEP_LEASE_SECONDS"] = "3600"
            self.ask = Console(self.installation)
            stack.callback(lambda: self.ask.close())
            self.upgrade = estate.build(self.box, url, names, provider=provider)
            self._states = self._read_states()
            self.ask("add_repository", str(self.box.repo))
            self.server = self.installation.serve()
            if self.postgres:
                self.crew(1)
            wait_for(lambda: self.ask("scanned_at"), "the scan")
            self.ask("start_campaign", self.upgrade)
            wait_for(lambda: self.ask("runs"), "the revision", 900)
            self.check(self.settle())
            yield self

    def _stop(self):
        self.upstream.reset()
        with ExitStack() as stack:  # so that one which will not stop leaves no other running
            for process in self.installation.processes:
                process.popen.send_signal(signal.SIGCONT)
                stack.callback(process.stop)

    def crew(self, count, **env) -> list[Process]:
        """Exactly this many workers with these settings, each with a data folder of its own."""
        for index, (worker, settings) in list(self._workers.items()):
            if index >= count or settings != env or worker.popen.poll() is not None:
                worker.stop()
                del self._workers[index]
        for index in set(range(count)) - set(self._workers):
            worker = self.installation.start("worker", "--concurrency=2", LOCKSTEP_HOME=str(self.home(index)), **env)
            self._workers[index] = worker, env
        workers = [self._workers[index][0] for index in range(count)]
        for worker in workers:
            worker.wait_until(lambda worker=worker: "serves" in worker.output, "the worker")
        return workers

    def home(self, index=0) -> Path:
        return self.folder / f"worker-{index}"

    def plan(self, *names):
        self.ask("plan", names)

    def plan_halfway(self, *names):
        """Returns once each has an engine in the middle of its plan."""
        self.upstream.hold(*names)
        self.plan(*names)
        wait_for(lambda: set(names) <= set(self.upstream.waiting), "the plans to begin")
        assert len(self.engines()) >= len(names)

    def holder(self) -> Process:
        """The worker that has the one plan under way."""
        (name,) = self.ask("holders")
        return next(worker for worker, _ in self._workers.values() if name in worker.output.partition(" serves")[0])

    def engines(self) -> list[int]:
        """The processes that work in one of this site's scratch folders."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # it has just ended
                folder = (process / "cwd").readlink()
                if folder.is_relative_to(self.folder) and "scratch" in folder.parts:
                    found.append(int(process.name))
        return found

    def engines_end(self) -> str:
        began = time.monotonic()
        wait_for(lambda: not self.engines(), "the engines to end", ENDS_WITHIN if self.timed else 120)
        return f"{time.monotonic() - began:.1f} s"

    def runs(self) -> list[dict]:
        """Those since the last check."""
        return self.ask("runs", self._checked)

    def said(self, name) -> str:
        return self.ask("said", [run["id"] for run in self.runs() if run["name"] == name][-1])

    def settle(self, seconds=300) -> list[dict]:
        wait_for(lambda: time.sleep(0.3) or self.ask("is_idle"), "every run to end", seconds)
        return self.runs()

    def expect(self, **wanted):
        """Waits for the runs. The latest of each named environment must have this verdict or status."""
        runs = [run for run in self.settle() if run["name"] in wanted]
        assert {run["name"]: run["verdict"] or run["status"] for run in runs} == wanted, runs

    def check(self, runs):
        """The invariants."""
        for run in runs:
            right = "destructive" if self.upstream.is_fragile(run["name"]) else "no_changes"
            assert run["verdict"] in (right, "error", ""), f"wrong verdict: {run}"
            assert run["passes"] == (run["verdict"] == "no_changes"), f"falsely green: {run}"
        assert runs, "the drill planned nothing"
        assert self.ask("faults_in_the_record") == []
        self.engines_end()
        wait_for(lambda: not list(self.folder.glob("*/scratch/*")), "the scratch folders to go", 60)
        assert not list(self.folder.rglob("*.tfplan"))
        assert self._read_states() == self._states
        assert not [process.log for process in self.installation.processes if " ERROR campaigns" in process.output]
        self._checked = runs[-1]["id"]
        self.upstream.reset()

    def survive(self, drill) -> str:
        """Runs a drill, checks the invariants, and returns what the drill saw."""
        try:
            seen = drill(self)
            self.check(self.settle())
        except AssertionError:
            for run in self.runs()[-5:]:
                print(run, self.ask("said", run["id"]), sep="\n")
            for process in self.installation.processes[-4:]:
                print(f"--- {process.log.name}\n{process.output[-3000:]}")
            raise
        return seen

    def _read_states(self):
        return {path.name: path.read_bytes() for path in (self.box.root / "states").iterdir()}


def kill(process: Process):
    """kill -9 of a process and of its own children. An engine has a process group of its own, and gets no signal."""
    os.killpg(process.popen.pid, signal.SIGKILL)
    process.popen.wait()
