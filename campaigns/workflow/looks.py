"""The periodic look at a repository's branches, and backing off from one that cannot be read."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from campaigns import jobs
from campaigns.gate import links
from campaigns.models import Campaign, CampaignStage, Event, Job, Repository, Review
from campaigns.models.repository import is_recent
from campaigns.workflow import deliveries, fixes
from campaigns.workflow.steps import branches, confirmations
from campaigns.workflow.transaction import change

# Events of no campaign that cannot move one.
_IDLE_EVENTS = r"^(chain|comparison|export|pull_request|repository|token|versions)\.|^user\.sign|^refused$"


def schedule() -> None:
    now, asked = timezone.now(), Job.objects.filter(kind__in=[Job.Kind.FOLLOW, Job.Kind.SCAN]).values("subject_id")
    candidates = Repository.objects.filter(archived_at=None).exclude(pk__in=asked).defer("problems")
    due = [repository for repository in candidates if _is_due(repository, now)]
    if due:
        Repository.objects.filter(pk__in=[each.pk for each in due]).update(look_asked_at=now)
        # Only a scan finds the base branch where none is set.
        known = {each.pk for each in due if each.scanned_at and each.base_branch}
        jobs.enqueue(Job.Kind.FOLLOW, known)
        jobs.enqueue(Job.Kind.SCAN, [each.pk for each in due if each.pk not in known])


def _is_due(repository: Repository, now: datetime) -> bool:
    last = repository.look_asked_at
    if last is None or last > now:  # the clock was set back
        return True
    # The schedule's own turn may come a little early.
    return now - last >= repository.pause_between_looks - timedelta(seconds=settings.FOLLOW_SECONDS) / 5


def fail(repository_id: int, message: str) -> None:
    repository = Repository.objects.filter(pk=repository_id)
    repository.filter(Q(scan_error="") | Q(failing_since=None)).update(failing_since=timezone.now())
    repository.update(scan_error=message)
    for failing in repository:  # its forge may still answer, and a gate's green must not outlast the looks
        deliveries.watch(failing)


def ask_after(repository: Repository, heads: Mapping[str, str]) -> None:
    """Queues the reading that a look calls for. It needs no lock, since each of those jobs checks for itself."""
    deliveries.watch(repository)
    fixes.look_again(repository)
    if heads != repository.scanned_heads or repository.scan_error:
        jobs.enqueue(Job.Kind.SCAN, [repository.pk])


def note(repository: Repository, heads: Mapping[str, str], seen_at: datetime) -> None:
    """Records a look that found the branches where the scan did. It needs no lock, since a later scan voids it."""
    if heads == repository.scanned_heads:
        Repository.objects.filter(pk=repository.pk, scanned_at=repository.scanned_at).update(seen_at=seen_at)


def movable(repository: Repository, heads: Mapping[str, str]) -> list[Campaign]:
    """The open campaigns on which a branch, an event or the time may have had an effect since they were followed."""
    now, since = timezone.now(), repository.followed_at
    campaigns = list(repository.campaigns.filter(status=Campaign.Status.OPEN))
    if not campaigns or since is None or since > now:
        return campaigns
    have_moved = heads != repository.scanned_heads
    if not (have_moved or is_recent(repository.seen_at, now)):  # their gates have waited for this look
        return campaigns
    events = Event.objects.filter(pk__gt=repository.followed_event)
    if events.filter(campaign_id=None).exclude(kind__regex=_IDLE_EVENTS).exists():
        return campaigns
    expired = Review.objects.filter(stage__campaign__in=campaigns, expires_at__range=(since, now))
    timed = CampaignStage.objects.filter(campaign__in=campaigns, status=CampaignStage.Status.OPEN, promotes_itself=True)
    touched = {
        *timed.filter(attend_at__lte=now).values_list("campaign", flat=True),
        *events.filter(campaign_id__in=[each.pk for each in campaigns])
        .values_list("campaign_id", flat=True)
        .distinct(),
        *expired.values_list("stage__campaign", flat=True),
        *confirmations.due(campaigns, now).values(),
        *_reading_news(campaigns, events),
    }
    return [each for each in campaigns if each.pk in touched or branches.needs_revision(each, heads, have_moved)]


def _reading_news(campaigns: list[Campaign], events: QuerySet[Event]) -> list[int]:
    """Those that read another campaign of their fleet in which something has happened."""
    upstream = links.upstream([each.pk for each in campaigns if each.fleet_id])
    return [pk for pk, writers in upstream.items() if events.filter(campaign_id__in=writers).exists()]


def follow(repository_id: int, heads: Mapping[str, str], seen_at: datetime) -> None:
    """Brings a repository's campaigns up to date. `heads` says where its branches were at `seen_at`."""
    with change():
        if repository := Repository.objects.filter(pk=repository_id).first():
            began = timezone.now()
            campaigns = movable(repository, heads)
            note(repository, heads, seen_at)
            for campaign in campaigns:
                branches.follow_campaign(campaign, heads, have_moved=heads != repository.scanned_heads)
            last = Event.objects.aggregate(last=Max("pk", default=0))["last"]
            Repository.objects.filter(pk=repository_id).update(followed_at=began, followed_event=last)
