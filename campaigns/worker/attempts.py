"""One attempt at a job. However it goes, the job ends with one result or goes back on the queue."""

import logging
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from threading import Event

from django.db import InterfaceError, OperationalError

from campaigns.models import Job
from campaigns.worker import Store, delivering, leases, planning, revising, scanning
from campaigns.worker.heartbeat import beating
from campaigns.workflow import deliveries, revisions, runs, scans
from runners.errors import Cancelled, RunnerError, TransientError
from runners.host import Host

logger = logging.getLogger(__name__)
MOST_ATTEMPTS = 3
_RETRY_DELAY = timedelta(seconds=5)


@dataclass(frozen=True)
class Handler:
    perform: Callable[[int, Host], Store]
    fail: Callable[[int, str], None]
    put_back: Callable[[int, str], None] = lambda subject_id, reason: None


HANDLERS: dict[str, Handler] = {
    Job.Kind.SCAN: Handler(scanning.scan, scans.fail),
    Job.Kind.FOLLOW: Handler(scanning.follow, scans.fail),
    Job.Kind.PREVIEW: Handler(revising.preview, revising.fail_preview),
    Job.Kind.REVISE: Handler(revising.revise, revisions.fail),
    Job.Kind.PLAN: Handler(planning.plan, runs.fail, runs.put_back),
    Job.Kind.DELIVER: Handler(delivering.deliver, deliveries.fail),
}


def attempt(job: Job, cancel: Event) -> None:
    handler = HANDLERS[job.kind]
    with suppress(leases.LeaseLost):
        try:
            with beating(job, cancel) as host:
                store = handler.perform(job.subject_id, host)
            with leases.finishing(job):
                store()
        except Cancelled:
            with leases.putting_back(job, timedelta(), counts=False):
                handler.put_back(job.subject_id, "Its worker was stopped. It starts again on the next one.")
        except TransientError as error:
            retry(job, str(error))
        except RunnerError as error:
            _fail(job, str(error))
        except (leases.LeaseLost, OperationalError, InterfaceError):
            raise  # without the database nothing can be stored; the sweeper finds the lease expired
        except Exception as error:
            # An unexpected message might quote a secret, so only the place and the type are kept.
            logger.error("%s: %s\n%s", job, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            _fail(job, f"Lockstep failed ({type(error).__name__}). Try again, and report the worker's log for '{job}'.")


def retry(job: Job, reason: str) -> None:
    if job.attempts >= MOST_ATTEMPTS:
        _fail(job, f"{reason}\nTried {job.attempts} times.")
        return
    logger.info("%s: attempt %s failed and will be repeated", job, job.attempts)
    with leases.putting_back(job, _RETRY_DELAY * job.attempts):
        HANDLERS[job.kind].put_back(job.subject_id, f"Attempt {job.attempts} of {MOST_ATTEMPTS} failed: {reason}")


def _fail(job: Job, message: str) -> None:
    with leases.finishing(job):
        HANDLERS[job.kind].fail(job.subject_id, message)
