"""Lists and single items."""

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Query, Router
from ninja.pagination import paginate

from campaigns.api import schemas
from campaigns.api.auth import Request
from campaigns.api.inputs import EventFilters, Id, Name, OfCampaign, OfEnvironment, Period, given
from campaigns.api.paging import ById
from campaigns.exports import records
from campaigns.models import Campaign, Environment, Event, Pin, Promotion, Repository, Review, Rollout, Run

router = Router(tags=["Read"])


@router.get("campaigns", response=list[records.Campaign])
@paginate(ById)
def campaigns(
    request: Request,
    filters: Query[Period],
    repository: Id | None = None,
    status: Campaign.Status | None = None,
    fleet: Id | None = None,
) -> QuerySet[Campaign]:
    chosen = given(repository=repository, status=status, fleet=fleet)
    return records.campaigns().filter(filters.period("created_at"), chosen)


@router.get("campaigns/{int:campaign_id}", response=records.Campaign)
def campaign(request: Request, campaign_id: int) -> Campaign:
    return get_object_or_404(records.campaigns(), pk=campaign_id)


@router.get("repositories", response=list[schemas.Repository])
@paginate(ById)
def repositories(request: Request, filters: Query[Period]) -> QuerySet[Repository]:
    return Repository.objects.filter(filters.period("created_at"))


@router.get("repositories/{int:pk}", response=schemas.Repository)
def repository(request: Request, pk: int) -> Repository:
    return get_object_or_404(Repository, pk=pk)


@router.get("environments", response=list[schemas.Environment])
@paginate(ById)
def environments(
    request: Request, repository: Id | None = None, campaign: Id | None = None, stage: Name = ""
) -> QuerySet[Environment]:
    found = Environment.objects.select_related("stage").filter(given(repository=repository, stage__name=stage))
    return found.filter(rollouts__campaign=campaign, rollouts__affected=True) if campaign else found.listed()


@router.get("environments/{int:pk}", response=schemas.Environment)
def environment(request: Request, pk: int) -> Environment:
    return get_object_or_404(Environment, pk=pk)


@router.get("pins", response=list[schemas.Pin])
@paginate(ById)
def pins(
    request: Request, repository: Id | None = None, environment: Id | None = None, source: Name = ""
) -> QuerySet[Pin]:
    """As the last scan found them."""
    return Pin.objects.filter(given(environment__repository=repository, environment=environment, source=source))


@router.get("pins/{int:pk}", response=schemas.Pin)
def pin(request: Request, pk: int) -> Pin:
    return get_object_or_404(Pin, pk=pk)


@router.get("rollouts", response=list[records.Rollout])
@paginate(ById)
def rollouts(request: Request, campaign: Id | None = None, environment: Id | None = None) -> QuerySet[Rollout]:
    """The present progress of each environment that a campaign affects."""
    return records.rollouts().filter(given(campaign=campaign, environment=environment))


@router.get("rollouts/{int:pk}", response=records.Rollout)
def rollout(request: Request, pk: int) -> Rollout:
    return get_object_or_404(records.rollouts(), pk=pk)


@router.get("runs", response=list[schemas.RunWithFindings])
@paginate(ById)
def runs(request: Request, filters: Query[OfEnvironment], status: Run.Status | None = None) -> QuerySet[Run]:
    chosen = given(rollout__campaign=filters.campaign, rollout__environment=filters.environment, status=status)
    return records.runs().filter(filters.period("created_at"), chosen)


@router.get("runs/{int:pk}", response=schemas.RunWithFindings)
def run(request: Request, pk: int) -> Run:
    return get_object_or_404(records.runs(), pk=pk)


@router.get("reviews", response=list[records.Review])
@paginate(ById)
def reviews(request: Request, filters: Query[OfCampaign]) -> QuerySet[Review]:
    return records.reviews().filter(filters.period("created_at"), given(stage__campaign=filters.campaign))


@router.get("reviews/{int:pk}", response=records.Review)
def review(request: Request, pk: int) -> Review:
    return get_object_or_404(records.reviews(), pk=pk)


@router.get("promotions", response=list[records.Promotion])
@paginate(ById)
def promotions(request: Request, filters: Query[OfCampaign]) -> QuerySet[Promotion]:
    return records.promotions().filter(filters.period("created_at"), given(stage__campaign=filters.campaign))


@router.get("promotions/{int:pk}", response=records.Promotion)
def promotion(request: Request, pk: int) -> Promotion:
    return get_object_or_404(records.promotions(), pk=pk)


@router.get("events", response=list[schemas.Event])
@paginate(ById)
def events(request: Request, filters: Query[EventFilters]) -> QuerySet[Event]:
    return filters.selection().events()


@router.get("events/{int:pk}", response=schemas.Event)
def event(request: Request, pk: int) -> Event:
    return get_object_or_404(Event, pk=pk)
