"""Days from a release to each stage: from when Lockstep saw it come out, until the stage was confirmed on it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from statistics import median

import msgspec
from django.db.models import Exists, Max, OuterRef, TextField
from django.db.models.functions import Cast

from campaigns.models import CampaignStage, Passage, Release, Rollout, RolloutState
from campaigns.models.release import release_source
from runners.source.refs import find_tag
from runners.spec import Upgrade

_UNDER_WAY = RolloutState.WAITING, RolloutState.PROMOTED, RolloutState.MERGED, RolloutState.NOTHING_TO_MERGE


@dataclass(frozen=True)
class LeadTime:
    stage: str
    campaigns: int  # those that the days are of
    undated_campaigns: int  # confirmed too, but it is not known when their releases came out
    median_days: float | None
    longest_days: float | None


def load(stages: Sequence[str], since: datetime) -> list[LeadTime]:
    """Of the campaigns whose stage was confirmed since then. A stage that no longer exists comes last."""
    confirmed = _confirmed_at(since)
    columns = "pk", "name", "campaign__repository", Cast("campaign__revision__upgrades", TextField())
    # A range of ids is far cheaper to ask for than a list of thousands.
    recent = CampaignStage.objects.filter(pk__gte=min(confirmed, default=0), pk__lte=max(confirmed, default=0))
    unfinished = Rollout.objects.filter(stage=OuterRef("pk"), state__in=_UNDER_WAY, affected=True, exclusion="")
    rows = recent.filter(~Exists(unfinished), campaign__reverses=None).order_by().values_list(*columns)
    decode = cache(msgspec.json.Decoder(tuple[Upgrade, ...]).decode)
    arrivals = [(name, confirmed[pk], owner, decode(upgrades)) for pk, name, owner, upgrades in rows if pk in confirmed]

    dates = _Dates({(owner, upgrades) for _, _, owner, upgrades in arrivals})
    days: dict[str, list[float | None]] = {name: [] for name in stages}
    for name, confirmed_at, owner, upgrades in arrivals:
        if any(upgrade.downgrade for upgrade in upgrades):
            continue
        released_at = dates.released_at[owner, upgrades]
        # A release that was listed only afterwards, or whose tag has moved since, has no date that counts.
        span = confirmed_at - released_at if released_at and released_at <= confirmed_at else None
        days.setdefault(name, []).append(None if span is None else span / timedelta(days=1))
    return [_lead_time(name, found) for name, found in days.items()]


def _confirmed_at(since: datetime) -> dict[int, datetime]:
    """When the last environment was confirmed that had something merged, by the id of its stage."""
    merged = Passage.objects.filter(confirmed_at__gte=since).exclude(merged_at=None)
    return dict(merged.values_list("rollout__stage").annotate(Max("confirmed_at")))


def _lead_time(stage: str, days: Sequence[float | None]) -> LeadTime:
    known = [each for each in days if each is not None]
    middle = median(known) if known else None
    return LeadTime(stage, len(known), len(days) - len(known), middle, max(known, default=None))


class _Dates:
    """When each repository's set of upgrades had all come out. A release that was in a first list may be of any age."""

    def __init__(self, wanted: Collection[tuple[int, tuple[Upgrade, ...]]]) -> None:
        names = {name for owner, upgrades in wanted for upgrade in upgrades for name in _names(owner, upgrade)}
        self._seen: dict[tuple[str, str], dict[str, datetime]] = defaultdict(dict)
        dated = Release.objects.filter(source__in=names, appeared=True)
        for kind, source, version, seen_at in dated.values_list("kind", "source", "version", "seen_at"):
            self._seen[kind, source][version] = seen_at
        self.released_at: dict[tuple[int, tuple[Upgrade, ...]], datetime | None] = {}
        for owner, upgrades in wanted:
            dates = [date for upgrade in upgrades if (date := self._seen_at(owner, upgrade))]
            self.released_at[owner, upgrades] = max(dates) if len(dates) == len(upgrades) else None

    def _seen_at(self, owner: int, upgrade: Upgrade) -> datetime | None:
        for name in _names(owner, upgrade):
            versions = self._seen[upgrade.kind, name]
            if version := find_tag(upgrade.target, versions):
                return versions[version]
        return None


def _names(owner: int, upgrade: Upgrade) -> tuple[str, str]:
    """A git address may be typed without its `.git`."""
    return release_source(owner, upgrade.source), f"{upgrade.source}.git"
