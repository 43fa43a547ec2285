"""Claiming a job, holding it, and giving it up. A job's result counts only while its lease is held."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from datetime import timedelta
from functools import partial
from threading import Lock
from uuid import uuid4

from django.conf import settings
from django.db import IntegrityError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from campaigns.jobs import broker
from campaigns.models import Job
from campaigns.workflow.transaction import change

# Two claims at once would each find room in a repository's share.
_claiming = Lock()
_CLOCK_JITTER = timedelta(seconds=5)


class LeaseLost(Exception):
    """The job was cancelled, or handed to another worker."""


def claim(job_id: int, kind: str, queues: Sequence[str], worker: str) -> Job | None:
    """None if the job is gone or has a worker. If it must wait, its message is sent again when it can start."""
    # A restored database reuses ids, so an old message may name a job of another kind, or of another host's queue.
    waiting = Job.objects.filter(pk=job_id, kind=kind, queue__in=queues, lease=None)
    lease = uuid4()
    with _claiming, suppress(IntegrityError):
        if broker.startable().filter(pk=job_id, due_at__lte=Now()).exists():
            with transaction.atomic():
                waiting.update(lease=lease, worker=worker, attempts=F("attempts") + 1, **_renewal())
    if job := Job.objects.filter(pk=job_id, lease=lease).first():
        return job
    waiting.update(is_sent=False)
    return None


def renew(job: Job, *, is_stalled: bool = False) -> bool:
    return bool(_held(job).update(is_stalled=is_stalled, **_renewal()))


def confirm(job: Job) -> None:
    """Renews the lease before a result is stored, and waits out a restart of the database for as long as it lasts."""
    deadline = time.monotonic() + settings.LEASE_SECONDS
    while True:
        try:
            if renew(job):
                return
            raise LeaseLost
        except (OperationalError, InterfaceError):
            connection.close()
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def expired() -> QuerySet[Job]:
    return Job.objects.filter(lease_expires_at__lte=Now())


def follow_the_clock() -> None:
    """Moves each job's times back by as much as the clock was set back, so that none waits for it to catch up."""
    ahead = F("touched_at") - Now()
    if (jobs := Job.objects.filter(touched_at__gt=Now() + _CLOCK_JITTER)).exists():
        jobs.update(
            due_at=F("due_at") - ahead, lease_expires_at=F("lease_expires_at") - ahead, touched_at=Now(), is_sent=False
        )


def expire(worker: str) -> None:
    """Ends the leases of a worker that is known to be dead."""
    Job.objects.filter(worker=worker, lease__isnull=False).update(lease_expires_at=Now())


@contextmanager
def finishing(job: Job, *, changes: bool = True) -> Iterator[None]:
    """The transaction that stores a job's result and removes the job. It takes the lock only if it `changes` more."""
    with change() if changes else transaction.atomic():
        if not _held(job).delete()[0]:
            raise LeaseLost
        yield
        # This job may have held back its twin, or another of its repository.
        transaction.on_commit(partial(broker.send_first, Job.objects.all(), most=2))


@contextmanager
def putting_back(job: Job, delay: timedelta, *, counts: bool = True) -> Iterator[None]:
    with finishing(job):
        again = copy(job)
        again.pk, again.lease, again.lease_expires_at, again.worker, again.is_sent = None, None, None, "", False
        again.is_stalled = False
        again.attempts = job.attempts if counts else job.attempts - 1
        again.due_at, again.touched_at = Now() + delay, Now()
        Job.objects.bulk_create([again], ignore_conflicts=True)
        yield


def _held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, lease=job.lease)


def _renewal() -> dict[str, object]:
    return {"lease_expires_at": Now() + timedelta(seconds=settings.LEASE_SECONDS), "touched_at": Now()}
