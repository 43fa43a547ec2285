"""Which events, and which period, a page, an export or a list of the API is about."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from django.db.models import Model, Q, QuerySet

from campaigns.audit.coverage import covered_rollouts
from campaigns.models import (
    Campaign,
    CampaignStage,
    Delivery,
    Event,
    Promotion,
    Review,
    Revision,
    Rollout,
    Run,
    Stage,
    User,
)

LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Subject:
    """How to get from the subject of an event to its stage's name and its upgrades, where it has them."""

    model: type[Model]
    stage: str = ""
    upgrades: str = ""


SUBJECTS = {
    "stage": Subject(Stage, "name"),
    "campaignstage": Subject(CampaignStage, "name"),
    "revision": Subject(Revision, upgrades="upgrades"),
    "rollout": Subject(Rollout, "stage__name"),
    "run": Subject(Run, "stage_name", "revision__upgrades"),
    "review": Subject(Review, "stage__name", "revision__upgrades"),
    "promotion": Subject(Promotion, "stage__name", "revision__upgrades"),
    "delivery": Subject(Delivery, "promotion__stage__name", "promotion__revision__upgrades"),
}


def moment(text: str, *, end: bool = False) -> datetime:
    """An ISO 8601 date or time, in UTC unless it has an offset. As an end, a date takes in its whole day."""
    try:
        if len(text) <= len("2026-01-31"):
            return datetime.combine(date.fromisoformat(text), time.max if end else time.min, UTC)
        parsed = datetime.fromisoformat(text)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("Write a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z.") from None


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Both ends of the period belong to it."""

    campaign: int | None = None
    fleet: int | None = None
    environment: int | None = None
    stage: str = ""
    person: str = ""
    kind: str = ""
    since: datetime | None = None
    until: datetime | None = None

    def period(self, field: str) -> Q:
        bounds = {f"{field}__gte": self.since, f"{field}__lte": self.until}
        return Q(**{lookup: bound for lookup, bound in bounds.items() if bound})

    def covers(self, at: datetime) -> bool:
        return (self.since or at) <= at <= (self.until or at)

    def events(self) -> QuerySet[Event]:
        exact = {"campaign_id": self.campaign, "kind": self.kind}
        found = Event.objects.filter(self.period("at"), **{field: value for field, value in exact.items() if value})
        if self.fleet:
            members = list(Campaign.objects.filter(fleet=self.fleet).values_list("pk", flat=True))
            found = found.filter(Q(campaign_id__in=members) | Q(subject_type="fleet", subject_id=self.fleet))
        if self.person:
            found = found.filter(actor__in=_spellings(self.person))
        if self.stage:
            found = found.filter(_in_stage(self.stage))
        return found.filter(_concerning(self.environment)) if self.environment else found


def _spellings(person: str) -> list[str]:
    """A lookup that ignores case could not use the index, and on SQLite would know only ASCII."""
    names = User.objects.values_list("username", flat=True)
    return [person, *(name for name in names if name.casefold() == person.casefold())]


def _in_stage(stage: str) -> Q:
    found = Q()
    for name, subject in SUBJECTS.items():
        if subject.stage:
            rows = subject.model._default_manager.filter(**{subject.stage: stage})
            found |= Q(subject_type=name, subject_id__in=rows.values("pk"))
    return found


def _concerning(environment: int) -> Q:
    """A filter for the events about one environment.

    Reviews and promotions can be of many environments, so their events name none.
    """
    rollouts = Rollout.objects.filter(environment=environment)
    campaigns = list(rollouts.values_list("campaign", flat=True))
    covered = covered_rollouts(Review.objects.filter(stage__campaign__in=campaigns), rollouts)
    reviews = [review for review, ids in covered.items() if ids]
    decisions = Q(subject_type="review", subject_id__in=reviews)
    decisions |= Q(subject_type="promotion", subject_id__in=_promotions_that_judged(rollouts))
    return Q(environment_id=environment) | (Q(campaign_id__in=campaigns) & decisions)


def _promotions_that_judged(rollouts: QuerySet[Rollout]) -> list[int]:
    keys = {str(pk) for pk in rollouts.values_list("pk", flat=True)}
    promotions = Promotion.objects.filter(stage__campaign__in=rollouts.values("campaign"))
    tested = promotions.filter(runs__rollout__in=rollouts).values_list("pk", flat=True)
    excluded = [pk for pk, exclusions in promotions.values_list("pk", "exclusions") if not keys.isdisjoint(exclusions)]
    return [*tested, *excluded]
