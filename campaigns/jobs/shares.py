"""How many slots a repository may hold, so that one which stalls stops no other, and how many comparisons may."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Q
from django.db.models.functions import Now

from campaigns.models import Job, PullRequestWatch, Repository, Worker
from campaigns.models.stage import DEFAULT_QUEUE

SHORT_SLOTS = 6  # of each worker
_SHORT_SHARE = 2  # of those
# Each of these groups has one share for all repositories, and uses none of a repository's own.
_BUILDS = (Job.Kind.COMPARE, Job.Kind.RECHECK)
_FORGE_CALLS = (Job.Kind.POLL, Job.Kind.REPORT)
_HEAD_PLANS = (Job.Kind.PLAN_HEAD, Job.Kind.DIAGNOSE_HEAD)


class _Running(NamedTuple):
    kind: str
    queue: str
    repository: int
    scan_error: str
    is_stalled: bool


def used_up() -> Q:
    """Matches the jobs that must wait for one under way to end."""
    under_way = Job.objects.filter(lease__isnull=False, repository__isnull=False)
    columns = "kind", "queue", "repository", "repository__scan_error", "is_stalled"
    running = [_Running(*row) for row in under_way.values_list(*columns)]
    workers = list(Worker.objects.alive().filter(draining=False))
    found = _short_used_up([job for job in running if job.kind not in Job.TAKE_A_PLAN_SLOT], workers)
    plans = [job for job in running if job.kind in Job.TAKE_A_PLAN_SLOT]
    for queue in {job.queue for job in plans}:
        found |= _plans_used_up(queue, [job for job in plans if job.queue == queue], _half(queue, workers))
    return found


def must_give_way(job: Job) -> bool:
    """Whether stalled jobs hold over half of the queue's slots, this is of the later ones, and a healthy one waits."""
    plans = Job.objects.filter(kind__in=Job.TAKE_A_PLAN_SLOT, queue=job.queue)
    stalled = plans.filter(is_stalled=True)
    if stalled.filter(pk__lt=job.pk).count() < _half(job.queue, Worker.objects.alive().filter(draining=False)):
        return False
    waiting = plans.filter(lease=None, due_at__lte=Now())
    return waiting.exclude(_is_failing() | Q(repository__in=set(stalled.values_list("repository", flat=True)))).exists()


def _short_used_up(running: list[_Running], workers: Iterable[Worker]) -> Q:
    """Failing repositories have one share between them. Their forges are still called, to take back greens."""
    share = _SHORT_SHARE * max(1, sum(DEFAULT_QUEUE in worker.queues for worker in workers))
    own = Counter(job.repository for job in running if job.kind not in (*_BUILDS, *_FORGE_CALLS))
    may_read_git = ~Q(kind__in=[*Job.TAKE_A_PLAN_SLOT, *_FORGE_CALLS])
    found = may_read_git & ~Q(kind__in=_BUILDS) & Q(repository__in=[pk for pk, held in own.items() if held >= share])
    if sum(bool(job.scan_error) and job.kind not in _FORGE_CALLS for job in running) >= share:
        found |= may_read_git & _is_failing()
    return found | _groups_used_up(Counter(job.kind for job in running), share)


def _plans_used_up(queue: str, running: list[_Running], half: int) -> Q:
    """Repositories that are failing, or have a stalled plan, have half of the slots between them."""
    stalled = {job.repository for job in running if job.is_stalled}
    found = Q(pk__in=[])
    if sum(bool(job.scan_error) or job.repository in stalled for job in running) >= half:
        found |= Q(kind__in=Job.TAKE_A_PLAN_SLOT, queue=queue) & (_is_failing() | Q(repository__in=stalled))
    if sum(job.kind in _HEAD_PLANS for job in running) >= half and _a_campaign_waits(queue):
        found |= Q(kind__in=_HEAD_PLANS, queue=queue)
    return found


def _half(queue: str, workers: Iterable[Worker]) -> int:
    return max(1, sum(worker.concurrency for worker in workers if queue in worker.queues) // 2)


def _is_failing() -> Q:
    return Q(repository__in=Repository.objects.exclude(scan_error=""))


def _groups_used_up(running: Counter[str], share: int) -> Q:
    """Failing forges have one slot between them."""
    found = Q(kind__in=[kind for group in (_BUILDS, _FORGE_CALLS) if _held(running, group) >= share for kind in group])
    failing = PullRequestWatch.objects.exclude(poll_error="", report_error="").values("pk")
    on_a_failing_forge = Q(kind__in=_FORGE_CALLS, repository__in=failing)
    if _held(running, _FORGE_CALLS) and Job.objects.filter(on_a_failing_forge).exclude(lease=None).exists():
        found |= on_a_failing_forge
    return found


def _held(running: Counter[str], group: tuple[str, ...]) -> int:
    return sum(running[kind] for kind in group)


def _a_campaign_waits(queue: str) -> bool:
    return Job.objects.filter(kind__in=Job.TAKE_A_PLAN_SLOT, queue=queue, lease=None).exclude(campaign=None).exists()
