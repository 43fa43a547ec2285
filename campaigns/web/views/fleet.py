"""A fleet's page, and what is downloaded from it."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from campaigns import access
from campaigns.access import Action
from campaigns.errors import Forbidden, Refused
from campaigns.exports import downloads
from campaigns.models import Fleet, Job
from campaigns.queries import fleet_activity, fleet_board, release_notes, workers
from campaigns.queries.fleet_board import Board, Line, OpenStage
from campaigns.web.forms.fleets import as_field
from campaigns.web.pages import Request, page, paged, show, unchanged
from campaigns.workflow.reviews import LONGEST_WAIVER

_ROWS_SHOWN = 200
_LINES_SHOWN = 50


@dataclass(frozen=True)
class Offer:
    """The repositories that a button would cover."""

    digests: dict[int, str]

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def field(self) -> str:
        return as_field(self.digests)


@dataclass(frozen=True)
class Panel:
    """An open stage as one person sees it."""

    stage: OpenStage
    lines: Page[Line]
    review: Offer
    waiver: Offer
    promotion: Offer
    comment: str  # of a review that was refused


@page(Action.READ, ("GET", "HEAD"))
def fleet(request: Request, pk: int) -> HttpResponse:
    return render_fleet(request, pk)


def render_fleet(request: Request, pk: int, refusal: str = "", status: int = 200) -> HttpResponse:
    """With a `refusal`, it is the answer to one of the page's forms."""
    board = fleet_board.load(pk)
    if board is None:
        raise Http404
    work = Job.objects.filter(campaign__fleet=pk)
    is_busy, unserved = work.exists(), workers.unserved(work)
    notes = release_notes.of(member.campaign for member in board.members if not member.campaign.set_aside)
    lines = fleet_activity.latest(board.fleet)
    newest = lines[0].at.timestamp() if lines else 0
    version = f"{board.version}-{notes.version}-{newest}-{is_busy:d}{len(unserved)}-{len(request.user.roles)}"
    if unchanged(request, version):
        return HttpResponse(status=204)
    request.address = board.fleet.get_absolute_url()
    having = board.line(request.GET["having"]) if "having" in request.GET else None
    context = {
        "fleet": board.fleet,
        "board": board,
        "rows": paged(request, board.rows(having), _ROWS_SHOWN),
        "having": having,
        "panels": [_panel(request, stage) for stage in board.open_stages],
        "release_notes": notes,
        "activity": lines,
        "unserved": unserved,
        "interval": "2s" if is_busy else "5s",
        "version": version,
        "refusal": refusal,
        "typed": _typed(request),
        **_asides(board),
    }
    return show(request, "fleets/fleet.html", context, status=status)


def _panel(request: Request, stage: OpenStage) -> Panel:
    user, typed = request.user, _typed(request)
    return Panel(
        stage=stage,
        lines=paged(request, stage.lines, _LINES_SHOWN, stage.name),
        review=Offer(stage.reviewable(user)),
        waiver=Offer(stage.waivable(user)),
        promotion=Offer(stage.promotable if access.may(user, Action.OPERATE) else {}),
        comment=typed["comment"] if typed["stage"] == stage.name and typed["route"] != "waive_fleet" else "",
    )


def _typed(request: Request) -> dict[str, Any]:
    """What was posted, with the route and the stage, so that it goes back into its own form and no other."""
    match = request.resolver_match
    return {
        "route": match.url_name if match else "",
        "stage": match.kwargs.get("stage", "") if match else "",
        "comment": request.POST.get("comment", ""),
        "campaign": request.POST.get("campaign", ""),
        "days": request.POST.get("days", "7"),
        "most_days": LONGEST_WAIVER.days,
        "findings": request.POST.getlist("findings"),
    }


def _asides(board: Board) -> dict[str, Any]:
    campaigns = [member.campaign for member in board.members]
    unfinished = [each for each in campaigns if each.status in (each.Status.OPEN, each.Status.ABANDONED)]
    return {
        "set_aside": [campaign for campaign in campaigns if campaign.set_aside],
        "to_set_aside": [(str(each.pk), each.repository.name) for each in unfinished if not each.set_aside],
    }


# The workflow guards the export, so that a refusal is recorded. HEAD would record an export that nobody got.
@page(Action.READ, ("GET",))
def evidence(request: Request, pk: int) -> HttpResponseBase:
    found = get_object_or_404(Fleet, pk=pk)
    try:
        return downloads.evidence(found, by=request.user)
    except Forbidden as refusal:
        raise PermissionDenied(str(refusal)) from refusal
    except Refused as refusal:
        messages.error(request, str(refusal))
        return redirect(found)
