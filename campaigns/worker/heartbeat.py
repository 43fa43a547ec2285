"""Keeps a job's lease, and stores its log, while the job's own thread waits on an engine."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from threading import Event, Thread

from django.conf import settings
from django.db import Error, connection

from campaigns.jobs import shares
from campaigns.models import ComparisonLogChunk, Job, LogChunk
from campaigns.worker import leases
from runners.errors import Cancelled, TransientError
from runners.host import Host

logger = logging.getLogger(__name__)
_BEAT_SECONDS = 1.0
_LOGS: dict[str, type[LogChunk | ComparisonLogChunk]] = {
    Job.Kind.PLAN: LogChunk,
    Job.Kind.PLAN_HEAD: ComparisonLogChunk,
}


@contextmanager
def beating(job: Job, cancel: Event) -> Iterator[Host]:
    """Sets `cancel` when the lease is lost or could not be renewed in time, and when a stalled job must give way."""
    heart = _Heart(job, cancel)
    # The database may hang rather than fail, so the clock is watched by a thread that never asks it anything.
    threads = [Thread(target=copy_context().run, args=[part], daemon=True) for part in (heart.beat, heart.watch)]
    for thread in threads:
        thread.start()
    try:
        yield Host(
            home=settings.HOME,
            settings=settings.HOST_SETTINGS,
            progress=heart.lines.append,
            cancel=cancel,
            stalled=heart.stalled,
            time_limit=settings.TIME_LIMIT_SECONDS,
            wall=settings.WALL,
        )
    except Cancelled:
        if heart.lapsed:
            raise TransientError("Its worker could not reach the database for longer than the lease.") from None
        if heart.gave_way:
            raise Cancelled("It stalled, and gave its slot to another repository. It starts again later.") from None
        raise
    finally:
        heart.done.set()
        for thread in threads:
            thread.join()


class _Heart:
    def __init__(self, job: Job, cancel: Event) -> None:
        self.lines: deque[str] = deque(maxlen=None if job.kind in _LOGS else 0)
        self.done, self.stalled = Event(), Event()
        self.lapsed = self.gave_way = False
        self._job, self._cancel = job, cancel
        self._renewed = time.monotonic()

    def beat(self) -> None:
        last, answering = False, True
        while not last:
            last = self.done.wait(_BEAT_SECONDS)
            try:
                asked = time.monotonic()
                if not leases.renew(self._job, is_stalled=self.stalled.is_set()):
                    self._cancel.set()
                    break
                self._renewed, answering = asked, True
                self._store_log()
                if self.stalled.is_set() and shares.must_give_way(self._job):
                    self.gave_way = True
                    self._cancel.set()
            except Error as error:
                if answering:
                    logger.warning("The database did not answer (%s).", type(error).__name__)
                answering = False
                connection.close()
        connection.close()

    def watch(self) -> None:
        while (left := self._renewed + settings.LEASE_SECONDS - time.monotonic()) > 0:
            if self.done.wait(left):
                return
        logger.warning("The lease ran out before it could be renewed. Ending the work.")
        self.lapsed = True
        self._cancel.set()

    def _store_log(self) -> None:
        if batch := list(self.lines):
            text = "".join(f"{line}\n" for line in batch).replace("\0", "").encode(errors="replace").decode()
            _LOGS[self._job.kind].objects.create(run_id=self._job.subject_id, text=text)
            for _ in batch:
                self.lines.popleft()
