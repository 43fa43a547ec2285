"""The REST API, under /api/v1/."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.pagination import paginate

from campaigns.api import schemas
from campaigns.api.auth import Token
from campaigns.api.paging import ById
from campaigns.errors import Forbidden, Refused
from campaigns.models import Campaign, Event, Run, Scope

api = NinjaAPI(title="Lockstep", version="1", auth=Token(Scope.READ), urls_namespace="api", docs_url=None)


@api.exception_handler(Refused)
def refused(request: HttpRequest, error: Refused) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=403 if isinstance(error, Forbidden) else 409)


@api.get("campaigns", response=list[schemas.Campaign])
@paginate(ById)
def campaigns(request: HttpRequest) -> QuerySet[Campaign]:
    return Campaign.objects.select_related("repository", "revision", "created_by").prefetch_related("stages")


@api.get("runs", response=list[schemas.Run])
@paginate(ById)
def runs(request: HttpRequest) -> QuerySet[Run]:
    related = Run.objects.select_related("rollout__environment", "rollout__stage", "revision")
    return related.defer("content", "revision__resolution")


@api.get("events", response=list[schemas.Event])
@paginate(ById)
def events(request: HttpRequest) -> QuerySet[Event]:
    return Event.objects.all()
