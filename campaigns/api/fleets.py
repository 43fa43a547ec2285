"""Fleets, and one decision over a stage of all their repositories."""

from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from ninja.pagination import paginate

from campaigns.api import fleet_schemas as schemas
from campaigns.api import inputs
from campaigns.api.auth import Request, Token
from campaigns.api.paging import ById
from campaigns.errors import Refused
from campaigns.exports import records
from campaigns.forms import fleets as dividing
from campaigns.models import Campaign, Fleet, Promotion, Repository, Review, Scope
from campaigns.queries import fleet_board
from campaigns.workflow import fleet_decisions, fleets
from campaigns.workflow.fleet_decisions import Coverage

router = Router(tags=["Fleets"])
_OPERATE, _REVIEW = Token(Scope.OPERATE), Token(Scope.REVIEW)
_FLEET = "fleets/{int:fleet_id}"
_STAGE = _FLEET + "/stages/{slug:stage}"
_MEMBER = _FLEET + "/campaigns/{int:campaign_id}"


def _fleet(pk: int) -> Fleet:
    return get_object_or_404(records.fleets(), pk=pk)


@router.get("fleets", response=list[records.Fleet])
@paginate(ById)
def list_fleets(
    request: Request, filters: Query[inputs.Period], status: Campaign.Status | None = None
) -> QuerySet[Fleet]:
    return records.fleets().filter(filters.period("created_at"), inputs.given(status=status))


@router.get(_FLEET, response=records.Fleet)
def read_fleet(request: Request, fleet_id: int) -> Fleet:
    return _fleet(fleet_id)


@router.post("fleets", response={201: records.Fleet}, auth=_OPERATE)
def create_fleet(request: Request, body: schemas.NewFleet) -> Status[Fleet]:
    """Starts a campaign in each of the repositories that has something to move, going by its last scan."""
    found = Repository.objects.filter(archived_at=None).order_by("name")
    repositories = list(found if body.repository_ids is None else found.filter(pk__in=body.repository_ids))
    if unknown := set(body.repository_ids or ()) - {repository.pk for repository in repositories}:
        raise Refused(f"There is no repository {min(unknown)}, or it is archived.")
    parts = dividing.parts_to_start(dividing.divide(repositories, body.parsed()))
    return Status(201, _fleet(fleets.create(parts, title=body.title, in_step=body.in_step, by=request.auth).pk))


@router.post(f"{_FLEET}/retarget", response=records.Fleet, auth=_OPERATE)
def retarget_fleet(request: Request, fleet_id: int, body: inputs.Targets) -> Fleet:
    """Changes the targets in every repository that is not set aside, or in none."""
    fleet, upgrades = _fleet(fleet_id), body.parsed()
    repositories = list(Repository.objects.filter(campaigns__fleet=fleet))
    fleets.retarget(fleet, upgrades, dividing.shares(repositories, upgrades), by=request.auth)
    return _fleet(fleet_id)


@router.post(f"{_FLEET}/abandon", response=records.Fleet, auth=_OPERATE)
def abandon_fleet(request: Request, fleet_id: int, body: inputs.Abandonment) -> Fleet:
    fleets.abandon(_fleet(fleet_id), body.reason, by=request.auth)
    return _fleet(fleet_id)


@router.post(f"{_MEMBER}/set-aside", response=records.Fleet, auth=_REVIEW)
def set_aside(request: Request, fleet_id: int, campaign_id: int, body: inputs.Ending) -> Fleet:
    """The other repositories stop waiting for this one."""
    fleets.set_aside(get_object_or_404(Campaign, fleet=_fleet(fleet_id), pk=campaign_id), body.reason, by=request.auth)
    return _fleet(fleet_id)


@router.post(f"{_MEMBER}/take-back", response=records.Fleet, auth=_REVIEW)
def take_back(request: Request, fleet_id: int, campaign_id: int, body: inputs.Abandonment) -> Fleet:
    fleets.take_back(get_object_or_404(Campaign, fleet=_fleet(fleet_id), pk=campaign_id), body.reason, by=request.auth)
    return _fleet(fleet_id)


@router.get(_STAGE, response=schemas.FleetStage)
def read_fleet_stage(request: Request, fleet_id: int, stage: str) -> dict[str, Any]:
    """Its gate in each repository where it is open, with the digests that a review or a promotion must quote."""
    board = fleet_board.load(_fleet(fleet_id).pk, kept=False)
    if board is None or not any(cell.stage.name == stage for member in board.members for cell in member.cells):
        raise Http404("The fleet has no such stage.")
    found = board.stage(stage)
    return {
        "stage": stage,
        "digests": {campaign.pk: gate.digest for campaign, gate in found.gates.items()},
        "gates": [
            {
                "campaign_id": campaign.pk,
                "repository": campaign.repository.name,
                "is_open": not gate.failing,
                "failing": [{"name": name, "detail": detail} for name, detail in gate.failing.items()],
            }
            for campaign, gate in found.gates.items()
        ],
        "to_come": [campaign.pk for campaign in found.to_come],
        "remarks": [
            {"text": text, "campaign_ids": [campaign.pk for campaign in campaigns]} for text, campaigns in found.remarks
        ],
        "findings": [
            {
                "action": line.action or "error",
                "subject": line.subject,
                "is_waived": line.is_waived,
                "environments": line.environments,
                "campaign_ids": [campaign.pk for campaign in line.campaigns],
                "fingerprints": sorted(line.fingerprints),
                "read_by": line.read_by,
            }
            for line in found.lines
        ],
    }


@router.post(f"{_STAGE}/promote", response={201: schemas.Coverage}, auth=_OPERATE)
def promote_fleet(request: Request, fleet_id: int, stage: str, body: schemas.SeenInEach) -> Status[dict[str, Any]]:
    """Where runs are stale they are planned again first, and the stage is then promoted if its digest holds."""
    return _answer(fleet_decisions.promote(_fleet(fleet_id), stage, body.digests, by=request.auth))


@router.post(f"{_STAGE}/approve", response={201: schemas.Coverage}, auth=_REVIEW)
def approve_fleet(request: Request, fleet_id: int, stage: str, body: schemas.FleetDecision) -> Status[dict[str, Any]]:
    return _answer(fleet_decisions.approve(_fleet(fleet_id), stage, body.digests, body.comment, by=request.auth))


@router.post(f"{_STAGE}/reject", response={201: schemas.Coverage}, auth=_REVIEW)
def reject_fleet(request: Request, fleet_id: int, stage: str, body: schemas.FleetDecision) -> Status[dict[str, Any]]:
    """A rejection needs a comment."""
    return _answer(fleet_decisions.reject(_fleet(fleet_id), stage, body.digests, body.comment, by=request.auth))


@router.post(f"{_STAGE}/waive", response={201: schemas.Coverage}, auth=_REVIEW)
def waive_fleet(request: Request, fleet_id: int, stage: str, body: schemas.FleetWaiver) -> Status[dict[str, Any]]:
    fleet, fingerprints = _fleet(fleet_id), set(body.fingerprints)
    return _answer(
        fleet_decisions.waive(fleet, stage, body.digests, fingerprints, body.reason, body.expires_at, by=request.auth)
    )


def _answer(coverage: Coverage) -> Status[dict[str, Any]]:
    covered = [
        {
            "campaign_id": campaign.pk,
            "review_id": outcome.pk if isinstance(outcome, Review) else None,
            "promotion_id": outcome.pk if isinstance(outcome, Promotion) else None,
        }
        for campaign, outcome in coverage.covered.items()
    ]
    rest = [{"campaign_id": campaign.pk, "reason": str(refusal)} for campaign, refusal in coverage.not_covered.items()]
    return Status(201, {"covered": covered, "not_covered": rest})
