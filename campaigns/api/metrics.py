"""Prometheus metrics. They are read from the database, so every server gives the same ones and no worker is scraped."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count, F, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from ninja import Router
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from campaigns.models import Campaign, Run
from campaigns.queries import workers
from runners.result import Verdict

router = Router(tags=["Operation"])


@router.get("metrics", openapi_extra={"responses": {200: {"content": {"text/plain": {}}}}})
def metrics(request: HttpRequest) -> HttpResponse:
    """Queues, workers, runs and campaigns, in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_Database())
    return HttpResponse(generate_latest(registry), content_type="text/plain; version=0.0.4; charset=utf-8")


class _Database(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _queues()
        yield from _runs()
        states = Counter(activity.state for activity in workers.activities())
        by_state = {state: states[state] for state in ("serving", "draining", "silent")}
        yield _gauge("workers", "Workers.", "state", by_state)
        statuses = dict(Campaign.objects.order_by().values_list("status").annotate(Count("pk")))
        yield _gauge("campaigns", "Campaigns.", "status", dict.fromkeys(Campaign.Status.values, 0) | statuses)


def _queues() -> Iterator[Metric]:
    queues, now = workers.queues(), timezone.now()
    yield _gauge("queue_workers", "Workers that take new jobs.", "queue", {q.name: q.workers for q in queues})
    yield _gauge("queue_slots", "Plans that those can run at once.", "queue", {q.name: q.slots for q in queues})
    yield _gauge("queue_running", "Jobs under way.", "queue", {q.name: q.running for q in queues})
    yield _gauge("queue_waiting", "Jobs that are due.", "queue", {q.name: q.waiting for q in queues})
    waits = {queue.name: max(0, int((now - (queue.oldest or now)).total_seconds())) for queue in queues}
    yield _gauge("queue_wait_seconds", "How long the oldest job has been due.", "queue", waits)


def _runs() -> Iterator[Metric]:
    ended = Run.objects.order_by().exclude(status__in=Run.LIVE)
    counts = dict(ended.values_list("verdict").annotate(Count("pk")))
    total = CounterMetricFamily("lockstep_runs", "Runs that have ended.", labels=["verdict"])
    for verdict in (*Verdict, ""):
        total.add_metric([str(verdict) or "cancelled"], counts.get(verdict, 0))
    yield total
    timed = ended.exclude(verdict="").exclude(started_at=None)
    spent = timed.aggregate(count=Count("pk"), time=Sum(F("ended_at") - F("started_at"), default=timedelta()))
    text = "How long the last attempt of a run took."
    yield SummaryMetricFamily("lockstep_run_seconds", text, spent["count"], spent["time"].total_seconds())


def _gauge(name: str, text: str, label: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(f"lockstep_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
