"""How many jobs this process runs at once. Plans have their own slots, so a scan never waits behind them."""

import os
import socket
from threading import Condition, Event

from campaigns import jobs
from campaigns.models import Job
from campaigns.worker import attempts, leases

OTHER_SLOTS = 2


class Slots:
    def __init__(self, plans: int) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._limits = {False: OTHER_SLOTS, True: plans}
        self._running: dict[Job, Event] = {}
        self._changed = Condition()
        self._closed = False

    def work(self, queue: str) -> bool:
        """Does one job of the queue, if there is one and a slot is free."""
        job = self._claim(queue)
        if job is None:
            return False
        try:
            jobs.wake(queue)
            attempts.attempt(job, self._running[job])
        finally:
            with self._changed:
                del self._running[job]
                self._changed.notify_all()
        return True

    def _claim(self, queue: str) -> Job | None:
        with self._changed:
            for plans, limit in self._limits.items():
                used = sum((job.kind == Job.Kind.PLAN) == plans for job in self._running)
                if not self._closed and used < limit and (job := leases.claim(queue, self.name, plans=plans)):
                    self._running[job] = Event()
                    return job
        return None

    def close(self, *, cancel: bool) -> None:
        """Takes no more jobs. With `cancel`, those under way are ended and go back on the queue."""
        with self._changed:
            self._closed = True
            for event in self._running.values() if cancel else ():
                event.set()

    def wait_until_idle(self, seconds: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._running, seconds)
