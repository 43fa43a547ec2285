"""Asking a forge for its open pull requests: when, what is stored, and backing off from one that fails."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from campaigns import jobs
from campaigns.models import CommitStatus, Job, PullRequest, PullRequestWatch, Repository
from campaigns.workflow import deliveries
from campaigns.workflow.steps import pull_requests
from campaigns.workflow.transaction import change

_LONGEST_PAUSE = timedelta(minutes=5)


@dataclass(frozen=True)
class Found:
    """An open request, under the names of its row's columns."""

    number: int
    title: str
    author: str
    url: str
    head_commit: str
    head_branch: str
    base_branch: str
    is_fork: bool


def schedule() -> None:
    now = timezone.now()
    watches = PullRequestWatch.objects.exclude(paused_until__gt=now)
    # Every worker runs this schedule, and its own turn may come a little early.
    lately = now - timedelta(seconds=settings.FOLLOW_SECONDS) * 0.5, now
    asked = Job.objects.filter(kind=Job.Kind.POLL).values("subject_id")
    due = watches.filter(enabled=True).exclude(polled_at__range=lately).exclude(pk__in=asked)
    due = due.exclude(poll_after__range=(now, now + _LONGEST_PAUSE))
    jobs.enqueue(Job.Kind.POLL, due.values_list("pk", flat=True))
    # Where judging was turned off, a green may still have to be taken back.
    is_owed = Q(pk__in=CommitStatus.objects.values("repository")) | ~Q(report_error="")
    jobs.enqueue(Job.Kind.REPORT, watches.filter(is_owed, enabled=False).values_list("pk", flat=True))


def store(repository_id: int, found: Sequence[Found], ended: Mapping[int, PullRequest.State], mark: str) -> None:
    with change():
        repository = Repository.objects.filter(pk=repository_id, watch__enabled=True).first()
        if repository is None:
            return
        known = repository.pull_requests.filter(number__in=[*ended, *(each.number for each in found)])
        rows = {row.number: row for row in known}
        has_news = [_take(repository, rows.get(each.number), each) for each in sorted(found, key=lambda it: it.number)]
        for number, state in ended.items():
            pull_requests.end(rows[number], state, f"Its pull request was {state}.")
        pull_requests.follow(repository)
        jobs.enqueue(Job.Kind.REPORT, [repository_id])  # one may be owed though no request is open
        if any(has_news) or ended:
            deliveries.watch(repository)  # one of them may have, or share, a commit that a gate has judged
        if PullRequest.State.MERGED in ended.values():
            jobs.enqueue(Job.Kind.FOLLOW, [repository_id])
        succeed(repository_id, mark)


def _take(repository: Repository, row: PullRequest | None, found: Found) -> bool:
    """Says whether anything was new."""
    columns = asdict(found) | {"state": PullRequest.State.OPEN, "ended_at": None}
    if row and all(getattr(row, name) == value for name, value in columns.items()):
        return False
    repository.pull_requests.update_or_create(number=found.number, defaults=columns)
    return True


def succeed(repository_id: int, mark: str) -> None:
    watch = PullRequestWatch.objects.filter(pk=repository_id)
    watch.update(mark=mark, polled_at=timezone.now(), poll_error="", failing_since=None, poll_after=None)


def fail(repository_id: int, message: str, asked_seconds: float = 0) -> None:
    """The pause between polls doubles while they keep failing."""
    now, watches = timezone.now(), PullRequestWatch.objects.filter(pk=repository_id)
    since = watches.values_list("failing_since", flat=True).first() or now
    watches.update(poll_error=message, failing_since=since, poll_after=now + min(now - since, _LONGEST_PAUSE))
    if asked_seconds:
        watches.update(paused_until=now + timedelta(seconds=asked_seconds))
    else:  # a forge that cannot list its requests may still take a green back
        jobs.enqueue(Job.Kind.REPORT, [repository_id])


def ask_afresh(repository_id: int) -> None:
    """For when the forge is seen to differ from its last list."""
    PullRequestWatch.objects.filter(pk=repository_id).update(mark="")
    jobs.enqueue(Job.Kind.POLL, [repository_id])
