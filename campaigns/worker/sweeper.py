"""Finds the work that no message will announce: lost leases, lost messages, and branches that are due a look."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db.models.functions import Now

from campaigns import jobs
from campaigns.models import Job, Preview, Repository, Worker
from campaigns.worker import attempts, leases

SWEEP_SECONDS = 3
_KEPT_FOR = timedelta(days=1)


def sweep(name: str, queues: Sequence[str], concurrency: int) -> None:
    Worker.objects.update_or_create(
        name=name, defaults={"queues": queues, "concurrency": concurrency, "seen_at": Now()}
    )
    for job in leases.expired():
        with suppress(leases.LeaseLost):
            attempts.retry(job, "Its worker stopped answering.")
    _schedule_follows()
    Preview.objects.filter(created_at__lt=Now() - _KEPT_FOR).delete()
    Worker.objects.filter(seen_at__lt=Now() - _KEPT_FOR).delete()
    for queue in queues:
        if Job.objects.filter(queue=queue, lease=None, due_at__lte=Now()).exists():
            jobs.wake(queue)


def _schedule_follows() -> None:
    followed = Job.objects.filter(kind=Job.Kind.FOLLOW).values("subject_id")
    due_at = Now() + timedelta(seconds=settings.FOLLOW_SECONDS)
    lacking = Repository.objects.exclude(scanned_at=None).exclude(pk__in=followed).values_list("pk", flat=True)
    Job.objects.bulk_create(
        [Job(kind=Job.Kind.FOLLOW, subject_id=pk, due_at=due_at) for pk in lacking], ignore_conflicts=True
    )
