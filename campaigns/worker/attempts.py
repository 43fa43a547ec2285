"""One attempt at a job. However it goes, the job ends with one result or goes back on the queue."""

import logging
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from threading import Event

from django.db import InterfaceError, InternalError, OperationalError

from campaigns.config import logs
from campaigns.models import Job
from campaigns.worker import Store, leases, nothing
from campaigns.worker.handlers import (
    advance,
    check_chain,
    compare,
    deliver,
    diagnose,
    diagnose_head,
    find_safe,
    follow,
    freeze,
    notify,
    plan,
    plan_head,
    poll,
    preview,
    read_fix,
    recheck,
    report,
    revise,
    scan,
    try_rights,
)
from campaigns.worker.handlers import release_notes as release_notes_handler
from campaigns.worker.handlers import rules as rules_handler
from campaigns.worker.handlers import versions as versions_handler
from campaigns.worker.handlers import workspaces as workspaces_handler
from campaigns.worker.heartbeat import beating
from campaigns.workflow import (
    audits,
    comparison_runs,
    comparisons,
    connections,
    deliveries,
    diagnoses,
    fixes,
    looks,
    openings,
    polls,
    release_notes,
    reports,
    revisions,
    runs,
    trials,
    versions,
    workspaces,
)
from runners.errors import Busy, Cancelled, RunnerError, Stalled, TransientError
from runners.host import Host

logger = logging.getLogger(__name__)
MOST_ATTEMPTS = 3
_ROUTINE = {Job.Kind.FOLLOW, Job.Kind.POLL, Job.Kind.RULES}  # too frequent for the log
_RETRY_DELAY = timedelta(seconds=5)
# PostgreSQL ends the session of a worker that froze inside a transaction, and psycopg calls that an internal error.
_DISCONNECTED = (OperationalError, InterfaceError, InternalError)


@dataclass(frozen=True)
class Handler:
    perform: Callable[[int, Host], Store]
    fail: Callable[[int, str], None]
    put_back: Callable[[int, str], None] = lambda subject_id, reason: None
    pauses: bool = False  # it waits as long as a busy server asks, and its page says so
    repeats_itself: bool = False  # the schedule asks for it again, so a stall is shown and not waited for twice


HANDLERS: dict[str, Handler] = {
    Job.Kind.SCAN: Handler(scan.perform, looks.fail, repeats_itself=True),
    Job.Kind.FOLLOW: Handler(follow.perform, looks.fail, repeats_itself=True),
    Job.Kind.VERSIONS: Handler(versions_handler.perform, versions.fail),
    Job.Kind.RULES: Handler(rules_handler.perform, openings.fail),
    Job.Kind.WORKSPACES: Handler(workspaces_handler.perform, workspaces.fail),
    Job.Kind.TRY_RIGHTS: Handler(try_rights.perform, connections.fail),
    Job.Kind.CHECK_CHAIN: Handler(check_chain.perform, audits.fail_check),
    Job.Kind.PREVIEW: Handler(preview.perform, preview.fail),
    Job.Kind.REVISE: Handler(revise.perform, revisions.fail),
    Job.Kind.RELEASE_NOTES: Handler(release_notes_handler.perform, release_notes.fail),
    Job.Kind.PLAN: Handler(plan.perform, runs.fail, runs.put_back),
    Job.Kind.DIAGNOSE: Handler(diagnose.perform, diagnoses.fail),
    Job.Kind.FIND_SAFE: Handler(find_safe.perform, diagnoses.fail_search),
    Job.Kind.READ_FIX: Handler(read_fix.perform, fixes.fail_reading),
    Job.Kind.POLL: Handler(poll.perform, polls.fail),
    Job.Kind.REPORT: Handler(report.perform, reports.fail),
    Job.Kind.FREEZE: Handler(freeze.perform, trials.fail),
    Job.Kind.COMPARE: Handler(compare.perform, comparisons.fail),
    Job.Kind.RECHECK: Handler(recheck.perform, comparisons.fail_recheck),
    Job.Kind.PLAN_HEAD: Handler(plan_head.perform, comparison_runs.fail, comparison_runs.put_back),
    Job.Kind.DIAGNOSE_HEAD: Handler(diagnose_head.perform, comparison_runs.fail_diagnosis),
    Job.Kind.DELIVER: Handler(deliver.perform, deliveries.fail, deliveries.put_back, pauses=True),
    Job.Kind.ADVANCE: Handler(advance.perform, advance.fail),
    Job.Kind.NOTIFY: Handler(notify.perform, notify.fail),
}


def labelled(job: Job) -> AbstractContextManager[None]:
    subject = "run" if job.kind == Job.Kind.PLAN else str(job.kind)
    return logs.labelled(**{subject: job.subject_id}, campaign=job.campaign_id, attempt=job.attempts)


def attempt(job: Job, cancel: Event) -> None:
    with labelled(job):
        level, began = logging.DEBUG if job.kind in _ROUTINE else logging.INFO, time.monotonic()
        logger.log(level, "Started.")
        try:
            settle = _outcome(job, cancel)
            if settle:
                leases.confirm(job)
                settle()
            logger.log(level, "Ended after %.1f s.", time.monotonic() - began)
        except leases.LeaseLost:
            logger.info("Nothing was stored: the job was cancelled, or handed to another worker.")
        except _DISCONNECTED:
            logger.warning("Nothing was stored: the database is away. The job starts again when its lease runs out.")


def _outcome(job: Job, cancel: Event) -> Store | None:
    """Does the job and stores its result. If that fails, returns the write that says so."""
    try:
        with beating(job, cancel) as host:
            store = HANDLERS[job.kind].perform(job.subject_id, host)
        leases.confirm(job)
        with leases.finishing(job, changes=store is not nothing):
            store()
    except leases.LeaseLost:
        raise
    except Cancelled as cause:
        return partial(_hand_back, job, str(cause) or "Its worker was stopped. It starts again on the next one.")
    except TransientError as error:
        if isinstance(error, Stalled) and HANDLERS[job.kind].repeats_itself:
            return partial(_fail, job, str(error))
        if isinstance(error, Busy) and HANDLERS[job.kind].pauses:
            return partial(retry, job, str(error), timedelta(seconds=error.retry_after))
        return partial(retry, job, str(error))
    except RunnerError as error:
        return partial(_fail, job, str(error))
    except _DISCONNECTED:
        return partial(retry, job, "Its worker lost its connection to the database.")
    except OSError as error:
        advice = "Check the free space and the permissions of its data folder, and try again."
        return partial(_fail, job, f"The worker could not use a file: {error.strerror}. {advice}")
    except Exception as error:
        # An unexpected message might quote a secret, so only the place and the type are kept.
        fault = type(error).__name__
        logger.error("%s\n%s", fault, "".join(traceback.format_tb(error.__traceback__)))
        return partial(_fail, job, f"Lockstep failed ({fault}). Try again, and report the worker's log.")
    return None


def _hand_back(job: Job, reason: str) -> None:
    with leases.putting_back(job, timedelta(), counts=False):
        HANDLERS[job.kind].put_back(job.subject_id, reason)


def retry(job: Job, reason: str, delay: timedelta | None = None) -> None:
    if job.attempts >= MOST_ATTEMPTS:
        _fail(job, f"{reason}\nTried {job.attempts} times.")
        return
    logger.info("The attempt failed and will be repeated.")
    with leases.putting_back(job, _RETRY_DELAY * job.attempts if delay is None else delay):
        HANDLERS[job.kind].put_back(job.subject_id, f"Attempt {job.attempts} of {MOST_ATTEMPTS} failed: {reason}")


def _fail(job: Job, message: str) -> None:
    logger.info("The job failed, and its page says why.")
    with leases.finishing(job):
        HANDLERS[job.kind].fail(job.subject_id, message)
