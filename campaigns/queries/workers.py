"""Which workers are alive, and which work has none."""

from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now

from campaigns.models import Job, Worker

_SILENT_AFTER = timedelta(seconds=30)


def alive() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gte=Now() - _SILENT_AFTER).order_by("name")


def unserved(jobs: QuerySet[Job]) -> list[str]:
    served = {queue for queues in alive().values_list("queues", flat=True) for queue in queues}
    return sorted(set(jobs.values_list("queue", flat=True)) - served)
