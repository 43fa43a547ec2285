"""The status that each open pull request's head should have. It belongs to the commit, which requests can share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from django.db.models import Q, QuerySet
from django.utils import timezone

from campaigns.models import Comparison, Delivery, PullRequest, PullRequestWatch, Repository
from campaigns.models.pull_request import deliveries_by_request
from campaigns.models.repository import is_recent


class Light(StrEnum):
    """From worst to best, with the forges' own words as values."""

    RED = "failure"
    PENDING = "pending"
    GREEN = "success"


@dataclass(frozen=True)
class Wanted:
    light: Light
    description: str
    request: PullRequest  # the one that decides it
    sharing: Sequence[PullRequest] = ()  # every judged request at this commit


def requests_of(repository: Repository) -> QuerySet[PullRequest]:
    heavy = "comparison__stored_survey", "comparison__objections", "comparison__notes"
    return repository.pull_requests.select_related("comparison", "campaign").defer(*heavy)


def wanted(repository: Repository, commit: str | None = None) -> dict[str, Wanted]:
    """By commit, for all or for the one named."""
    judged = requests_of(repository).filter(state=PullRequest.State.OPEN, comparison__is_followed=True)
    by_commit = defaultdict(list)
    for request in judged.filter(head_commit=commit) if commit else judged:
        by_commit[request.head_commit].append(request)
    gated, watch = gates_commits(repository), PullRequestWatch.of(repository)
    return {head: _together(repository, watch, sharing) for head, sharing in by_commit.items() if head not in gated}


def gates_commits(repository: Repository) -> set[str]:
    """Those whose status is a gate's to write, whichever request shows them."""
    is_live = Q(pull_state=Delivery.PullState.OPEN) | Q(status=Delivery.Status.PENDING)
    tested = deliveries_by_request(repository).filter(is_live).values_list("attempted_commit", flat=True)
    own = repository.pull_requests.filter(state=PullRequest.State.OPEN).exclude(delivery=None)
    return {*tested, *own.values_list("head_commit", flat=True)}


def _together(repository: Repository, watch: PullRequestWatch, sharing: Sequence[PullRequest]) -> Wanted:
    # Requests for one branch have one verdict, so a stranger's copy that waits to be allowed holds up no other.
    planned = {request.base_branch for request in sharing if not _waits(request)}
    counting = [request for request in sharing if not (_waits(request) and request.base_branch in planned)]
    worst = _worst(_alone(repository, watch, request) for request in counting)
    which = f"#{worst.request.number}: " if len(sharing) > 1 else ""
    return Wanted(worst.light, which + worst.description, worst.request, sharing)


def _waits(request: PullRequest) -> bool:
    return request.comparison is not None and request.comparison.state == Comparison.State.WAITING


def _worst(statuses: Iterable[Wanted]) -> Wanted:
    return min(statuses, key=lambda each: (list(Light).index(each.light), each.request.number))


def _alone(repository: Repository, watch: PullRequestWatch, request: PullRequest) -> Wanted:
    comparison = request.comparison
    assert comparison
    if comparison.is_live:
        return comparing(request)
    if comparison.state == Comparison.State.WAITING:
        return Wanted(Light.PENDING, comparison.summary, request)
    if comparison.state not in Comparison.GREEN:
        return Wanted(Light.RED, comparison.summary, request)
    if request.is_rolling_out:  # a bot that merges every green would skip the stages
        return Wanted(Light.PENDING, f"Campaign {request.campaign_id} is rolling it out in stages.", request)
    if repository.scan_error and not is_recent(repository.seen_at, timezone.now()):
        return Wanted(Light.PENDING, f"Lockstep cannot read {request.base_branch}, which may have moved.", request)
    if watch.poll_error and not is_recent(watch.polled_at, timezone.now()):
        return Wanted(Light.PENDING, "Lockstep cannot list the requests, so this one may have another target.", request)
    return Wanted(Light.GREEN, comparison.summary, request)


def comparing(request: PullRequest) -> Wanted:
    """One wording for all the steps before a verdict, so that the forge is told once."""
    return Wanted(Light.PENDING, f"Comparing it with {request.base_branch}.", request)
