"""What the gate has stopped: the campaigns with a plan that did not pass before its promotion."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max

from campaigns.models import Promotion, Review, Run
from campaigns.models.run import STOPPED
from runners.result import Verdict

MOST_LISTED = 5
# From worst to least. An error comes last, since it says nothing about the upgrade.
_CAUSES = ("destructive", "changes", "hazard", "error")
_CAUSE_OF: dict[str, str] = {
    Verdict.DESTRUCTIVE: "destructive",
    Verdict.CHANGES: "changes",
    Verdict.STATE_ONLY: "changes",
    Verdict.PREEXISTING_ONLY: "hazard",
    Verdict.NO_CHANGES: "hazard",
    Verdict.ERROR: "error",
}


@dataclass(frozen=True)
class StageStops:
    """Counts of campaigns, each under the worst of its plans in this stage."""

    stage: str
    destructive: int = 0
    changes: int = 0
    hazard: int = 0
    error: int = 0

    @property
    def campaigns(self) -> int:
        return self.destructive + self.changes + self.hazard + self.error


@dataclass(frozen=True)
class Stop:
    """A campaign's worst plan, and the latest of those that are as bad."""

    campaign_id: int
    title: str
    status: str  # the campaign's, today
    repository: str
    environment: str
    run_id: int
    verdict: str
    summary: str
    ended_at: datetime | None


@dataclass(frozen=True)
class Stops:
    campaigns: int  # each once, in however many stages it was stopped
    waived_campaigns: int  # those of them in which such a plan was promoted under a waiver
    stages: list[StageStops]
    latest: list[Stop]


def load(stages: Sequence[str], since: datetime) -> Stops:
    """Of the plans that ended since then. A stage that no longer exists comes last."""
    red = Run.objects.filter(STOPPED, ended_at__gte=since)
    groups = red.values_list("revision__campaign", "stage_name", "verdict").annotate(Max("pk"), Max("ended_at"))
    in_stage: dict[tuple[int, str], int] = {}  # the place of its worst cause
    in_campaign: dict[int, list[tuple[int, int]]] = defaultdict(list)
    ends: dict[int, datetime] = {}
    for campaign, stage, verdict, run_id, ended_at in groups:
        ends[run_id] = ended_at
        place = _CAUSES.index(_CAUSE_OF[verdict])
        in_stage[campaign, stage] = min(place, in_stage.get((campaign, stage), place))
        in_campaign[campaign].append((-place, run_id))

    counts: dict[str, Counter[str]] = {name: Counter() for name in stages}
    for (_, stage), place in sorted(in_stage.items()):
        counts.setdefault(stage, Counter())[_CAUSES[place]] += 1
    worst_runs = sorted((max(found)[1] for found in in_campaign.values()), key=ends.__getitem__, reverse=True)
    with_waivers = Promotion.objects.filter(reviews__kind=Review.Kind.WAIVER)
    waived = with_waivers.filter(runs__in=red).values("stage__campaign")
    return Stops(
        campaigns=len(in_campaign),
        waived_campaigns=waived.distinct().count(),
        stages=[StageStops(name, **found) for name, found in counts.items()],
        latest=_described(worst_runs[:MOST_LISTED]),
    )


def _described(run_ids: Sequence[int]) -> list[Stop]:
    runs = Run.objects.filter(pk__in=run_ids).select_related("revision__campaign__repository").order_by("-ended_at")
    stops = []
    for run in runs.defer("content", "blocking", "revision__dropped", "revision__campaign__repository__problems"):
        campaign = run.revision.campaign
        stop = Stop(
            campaign_id=campaign.pk,
            title=campaign.title,
            status=campaign.status,
            repository=campaign.repository.name,
            environment=run.name,
            run_id=run.pk,
            verdict=run.state,
            summary=run.summary,
            ended_at=run.ended_at,
        )
        stops.append(stop)
    return stops
