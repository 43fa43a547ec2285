"""Telling whether what was worked out from a campaign's facts still holds, without loading them again.

It holds while the campaign's fingerprint is the same, and the clock is inside its validity.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from campaigns.digests import digest
from campaigns.gate import fleet_order, fleet_soak, links
from campaigns.gate.checks import Gate
from campaigns.gate.facts import Facts
from campaigns.models import Campaign, CampaignStage, Review, Stamp, User
from campaigns.models.repository import is_recent

_STAMP_OWNERS = ("campaign", "revision__campaign", "promotion__stage__campaign", "repository__campaigns")
_REPOSITORY = [f"repository__{name}" for name in ("name", "delivery_mode", "scan_error", "scanned_heads", "seen_at")]
LONGEST = timedelta(days=1)


@dataclass(frozen=True)
class Fingerprint:
    """Changes with any stored thing that a campaign's facts are loaded from, and when its branch goes unseen."""

    rows: str  # of its rollouts' rows, leaving out that live runs start and end
    progress: str  # of those starts and ends
    rest: str
    fleet: str  # of what its fleet waits for; empty if it is in none that keeps in step
    taken_at: datetime = field(compare=False)  # what is kept under it must be worked out for this moment

    def __str__(self) -> str:
        return f"{self.rows}-{self.progress}-{self.rest}-{self.fleet}"


@dataclass(frozen=True)
class Validity:
    """The time in which no plan goes stale, no waiver expires, no soak ends, and no window opens or closes."""

    since: datetime
    until: datetime

    def covers(self, moment: datetime) -> bool:
        return self.since <= moment < self.until


def validity(facts: Facts, gate: Gate | None) -> Validity:
    ends = [facts.now + LONGEST]
    ends += [review.expires_at for review in facts.reviews if review.expires_at and review.expires_at > facts.now]
    if gate:
        ends += gate.timing.changes
        longest_age = timedelta(hours=gate.stage.max_run_age_hours)
        oldest = facts.now - longest_age
        starts = [run.started_at or run.created_at for rollout in gate.tested if (run := rollout.run)]
        fresh = [start for start in starts if start >= oldest]
        if fresh:
            ends.append(min(fresh) + longest_age)
            # A plan that is dated ahead becomes fresh as the clock nears it.
            if max(fresh) > facts.now:
                ends.append(facts.now)
    return Validity(facts.now, min(ends))


def of(ids: Collection[int], *, with_fleets: bool = True) -> dict[int, Fingerprint]:
    """By the campaign's id. Small tables are read, and stamps stand for the large ones.

    Only what leaves out the fleet's check may be kept under one that was taken without `with_fleets`.
    """
    stages = CampaignStage.objects.filter(campaign__in=ids).order_by("pk")
    first, *rest = (_stamps(path, ids) for path in _STAMP_OWNERS)
    rows = _by_campaign(
        stages.values_list(F("campaign_id"), *_columns(CampaignStage)), sorted(first.union(*rest, all=True))
    )
    reviews = Review.objects.filter(stage__campaign__in=ids).order_by("pk")
    campaigns = list(Campaign.objects.filter(pk__in=ids).values_list("pk", "fleet", *_columns(Campaign), *_REPOSITORY))
    in_fleets = {pk for pk, fleet, *_ in campaigns if fleet}
    now = timezone.now()
    others = _by_campaign(
        # The time of a recent look is left out, or every look would outdate all that is kept.
        [(*row, is_recent(seen_at, now) or seen_at) for *row, seen_at in campaigns],
        Campaign.shapers.through.objects.filter(campaign__in=ids).order_by("user").values_list("campaign", "user"),
        reviews.values_list("stage__campaign", "pk", "expires_at", "by__username"),
        _writers(in_fleets),
    )
    progress = _by_campaign(sorted(_stamps("progress__campaign", ids)))
    # Someone without a grant can give no review that counts, whatever their roles are.
    grants = User.approves.through.objects.order_by("pk")
    approvers = grants.values_list("stage", "user", "user__username", "user__is_active", "user__roles")
    shared = digest(list(approvers), links.edition())
    fleets = _holdups(in_fleets) if with_fleets else {}
    return {
        pk: Fingerprint(digest(rows[pk]), digest(progress[pk]), digest(others[pk], shared), fleets.get(pk, ""), now)
        for pk in ids
    }


def _holdups(ids: Collection[int]) -> dict[int, str]:
    """For each open campaign of a fleet, a digest of what the fleet waits for, and of when its soaks began."""
    found = Campaign.objects.filter(pk__in=ids, fleet__in_step=True, status=Campaign.Status.OPEN)
    fleets = dict(found.values_list("pk", "fleet"))
    holdups = fleet_order.load(set(fleets.values())) if fleets else {}
    soaks = fleet_soak.begun(set(fleets.values()), holdups)
    digests = {fleet: digest(holdups.get(fleet, []), soaks.get(fleet, [])) for fleet in set(fleets.values())}
    return {pk: digests[fleet] for pk, fleet in fleets.items()}


def _writers(ids: Collection[int]) -> list[tuple[int, str]]:
    """For each campaign that reads others of its fleet, a digest of those."""
    upstream = links.upstream(ids)
    if not upstream:
        return []
    read = set().union(*upstream.values())
    first, *rest = (_stamps(path, read) for path in (*_STAMP_OWNERS, "progress__campaign"))
    campaigns = Campaign.objects.filter(pk__in=read).values_list("pk", *_columns(Campaign), "repository__name")
    digests = {pk: digest(rows) for pk, rows in _by_campaign(sorted(first.union(*rest, all=True)), campaigns).items()}
    return [(pk, digest([digests[each] for each in sorted(others)])) for pk, others in upstream.items()]


def _stamps(path: str, ids: Collection[int]) -> QuerySet[Any, Any]:
    return Stamp.objects.filter(**{f"{path}__in": ids}).values_list(path, "value")


def _by_campaign(*sources: Iterable[tuple[Any, ...]]) -> dict[int, list[Any]]:
    """Each row begins with a campaign's id."""
    found = defaultdict(list)
    for rows in sources:
        for pk, *values in rows:
            found[pk].append(values)
    return found


def _columns(model: type[Campaign | CampaignStage]) -> list[str]:
    return [field.name for field in model._meta.fields]
