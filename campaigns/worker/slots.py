"""How many jobs this process runs at once. Plans have their own slots, so a scan never waits behind them."""

import logging
import os
import secrets
import socket
from collections.abc import Sequence
from threading import Condition, Event, Lock

from django.db import Error, connection

from campaigns import jobs
from campaigns.models import Job
from campaigns.worker import attempts, leases

logger = logging.getLogger(__name__)
OTHER_SLOTS = 2


class Slots:
    def __init__(self, queues: Sequence[str], plans: int) -> None:
        # Containers repeat a host name and a process id.
        self.name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"
        self.queues, self.plans = list(queues), plans
        self.closed = False
        self._limits = {attempts.kinds(plans=False): OTHER_SLOTS, attempts.kinds(plans=True): plans}
        self._running: dict[Job, Event] = {}
        self._cancelled = False
        self._changed = Condition()
        # Held while the database answers. Stopping never waits for it.
        self._claiming = Lock()

    def work(self) -> None:
        """Does jobs, one after another, while there is one that has a free slot."""
        try:
            while job := self._claim():
                try:
                    jobs.wake(job.queue)
                    attempts.attempt(job, self._running[job])
                finally:
                    with self._changed:
                        del self._running[job]
                        self._changed.notify_all()
        except Error as error:
            logger.warning("The database did not answer (%s). The next sweep tries again.", type(error).__name__)
        finally:
            connection.close()

    def startable(self) -> int:
        """How many waiting jobs could start here now."""
        self._make_room()
        return sum(leases.claimable(self.queues, kinds)[: self._free(kinds)].count() for kinds in self._limits)

    def _free(self, kinds: frozenset[str]) -> int:
        with self._changed:
            return 0 if self.closed else self._limits[kinds] - sum(job.kind in kinds for job in self._running)

    def _claim(self) -> Job | None:
        with self._claiming:
            self._make_room()
            for kinds in self._limits:
                if self._free(kinds) and (job := self._most_urgent(kinds)):
                    with self._changed:
                        self._running[job] = Event()
                        if self._cancelled:
                            self._running[job].set()
                    return job
        return None

    def _most_urgent(self, kinds: frozenset[str]) -> Job | None:
        yielding = frozenset(kind for kind in kinds if attempts.HANDLERS[kind].yields)
        claims = (leases.claim(self.queues, self.name, part) for part in (kinds - yielding, yielding) if part)
        return next(filter(None, claims), None)

    def _make_room(self) -> None:
        """Ends as many diagnoses as there are runs waiting for their slots. They go back on the queue."""
        with self._changed:
            yielding = [event for job, event in self._running.items() if attempts.HANDLERS[job.kind].yields]
        if yielding and not self.closed:
            waiting = leases.claimable(self.queues, [Job.Kind.PLAN])[: self.plans].count()
            lacking = max(0, waiting - self._free(attempts.kinds(plans=True)))
            for event in sorted(yielding, key=Event.is_set, reverse=True)[:lacking]:
                event.set()

    def close(self, *, cancel: bool) -> None:
        """Takes no more jobs. With `cancel`, those under way are ended and go back on the queue."""
        with self._changed:
            self.closed, self._cancelled = True, cancel
            for event in self._running.values() if cancel else ():
                event.set()

    def wait_until_idle(self, seconds: float | None) -> bool:
        if self._claiming.acquire(timeout=seconds or -1):  # a claim may have begun before the slots were closed
            self._claiming.release()
        with self._changed:
            return self._changed.wait_for(lambda: not self._running, seconds)
