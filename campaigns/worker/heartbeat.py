"""Keeps a job's lease, and stores its log, while the job's own thread waits on an engine."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from django.conf import settings
from django.db import Error, connection

from campaigns.models import Job, LogChunk
from campaigns.worker import leases
from runners.host import Host

logger = logging.getLogger(__name__)
_BEAT_SECONDS = 1


@contextmanager
def beating(job: Job, cancel: Event) -> Iterator[Host]:
    lines: deque[str] = deque(maxlen=None if job.kind == Job.Kind.PLAN else 0)
    done = Event()
    thread = Thread(target=_beat, args=(job, lines, cancel, done), daemon=True)
    thread.start()
    try:
        yield Host(home=settings.HOME, progress=lines.append, cancel=cancel, time_limit=settings.TIME_LIMIT_SECONDS)
    finally:
        done.set()
        thread.join()


def _beat(job: Job, lines: deque[str], cancel: Event, done: Event) -> None:
    last = False
    while not last:
        last = done.wait(_BEAT_SECONDS)
        try:
            if not leases.renew(job):
                cancel.set()
                break
            _store(job, lines)
        except Error as error:
            logger.warning("%s: the database did not answer (%s)", job, type(error).__name__)
            connection.close()
    connection.close()


def _store(job: Job, lines: deque[str]) -> None:
    if batch := list(lines):
        LogChunk.objects.create(run_id=job.subject_id, text="".join(f"{line}\n" for line in batch).replace("\0", ""))
        for _ in batch:
            lines.popleft()
