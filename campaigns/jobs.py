"""Asking for background work."""

import logging
from collections.abc import Iterable
from functools import partial

from django.conf import settings
from django.db import transaction
from kombu.exceptions import OperationalError

from campaigns.config.celery import WORK_TASK, app
from campaigns.models import Campaign, Job
from campaigns.models.stage import DEFAULT_QUEUE

logger = logging.getLogger(__name__)
# A worker that finds a job wakes another, so a few messages start any number of jobs.
_MOST_MESSAGES = 4


def enqueue(
    kind: Job.Kind, ids: Iterable[int], *, campaign: Campaign | None = None, queue: str = DEFAULT_QUEUE
) -> None:
    queue = queue if settings.REDIS_URL else DEFAULT_QUEUE  # the embedded worker is the only one
    jobs = [Job(kind=kind, subject_id=pk, campaign=campaign, queue=queue) for pk in ids]
    Job.objects.bulk_create(jobs, ignore_conflicts=True)
    transaction.on_commit(partial(wake, queue, min(len(jobs), _MOST_MESSAGES)))


def wake(queue: str, workers: int = 1) -> None:
    try:
        for _ in range(workers):
            app.send_task(WORK_TASK, queue=queue)
    except OperationalError as error:
        logger.warning("The broker took no message (%s). The job starts at the next sweep.", type(error).__name__)
