"""The buttons of a fleet's page. Each hands over to the workflow, which checks who may press it."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from campaigns import access
from campaigns.access import Action
from campaigns.errors import Forbidden, Refused
from campaigns.models import Campaign, Fleet
from campaigns.queries import fleet_board
from campaigns.web import sending
from campaigns.web.forms.fleets import FleetDecisionForm
from campaigns.web.pages import Request, View, page
from campaigns.web.views.fleet import render_fleet
from campaigns.workflow import fleet_decisions, fleets
from campaigns.workflow.fleet_decisions import Coverage
from runners.words import listed

Data = dict[str, Any]
_MOST_REASONS = 5


def decision(decide: Callable[..., str]) -> View:
    """`decide` gets the fleet and the checked form's data, and returns what to tell the person."""

    # One transaction over every repository would keep all workers waiting.
    @page(Action.READ, ("POST",), in_steps=True)
    @wraps(decide)
    def view(request: Request, pk: int, **arguments: Any) -> HttpResponseBase:
        fleet = get_object_or_404(Fleet, pk=pk)
        return sending.once_in_steps(request, fleet.get_absolute_url(), lambda: carry_out(request, fleet, arguments))

    def carry_out(request: Request, fleet: Fleet, arguments: Data) -> HttpResponse:
        pk, form = fleet.pk, FleetDecisionForm(request.POST)
        if not form.is_valid():
            problems = " ".join(f"{field}: {errors[0]}" for field, errors in form.errors.items())
            return render_fleet(request, pk, problems, 400)
        try:
            messages.success(request, decide(request, fleet, form.cleaned_data, **arguments))
        except Refused as refusal:
            return render_fleet(request, pk, str(refusal), 403 if isinstance(refusal, Forbidden) else 409)
        return redirect(fleet)

    return view


def _covered(request: Request, coverage: Coverage) -> str:
    """Names the repositories that were covered, and warns of the others."""
    reasons = coverage.reasons()
    if reasons:
        more = f" And {len(reasons) - _MOST_REASONS} more reasons." if len(reasons) > _MOST_REASONS else ""
        messages.warning(request, f"Not covered. {' '.join(reasons[:_MOST_REASONS])}{more}")
    return listed(campaign.repository.name for campaign in coverage.covered)


@decision
def approve(request: Request, fleet: Fleet, data: Data, stage: str) -> str:
    coverage = fleet_decisions.approve(fleet, stage, data["digest"], data["comment"], by=request.user)
    return f"You approved {stage} in {_covered(request, coverage)}."


@decision
def reject(request: Request, fleet: Fleet, data: Data, stage: str) -> str:
    coverage = fleet_decisions.reject(fleet, stage, data["digest"], data["comment"], by=request.user)
    return f"You rejected {stage} in {_covered(request, coverage)}."


@decision
def waive(request: Request, fleet: Fleet, data: Data, stage: str) -> str:
    board = fleet_board.load(fleet.pk)
    fingerprints = board.stage(stage).fingerprints(request.POST.getlist("findings")) if board else ()
    expires_at = timezone.now() + timedelta(days=data["days"] or 0)
    coverage = fleet_decisions.waive(
        fleet, stage, data["digest"], fingerprints, data["comment"], expires_at, by=request.user
    )
    # The page sends only the repositories that have a finding, and the others need no waiver.
    coverage.not_covered = {each: why for each, why in coverage.not_covered.items() if each.pk in data["digest"]}
    return f"The findings are waived in {_covered(request, coverage)}."


@decision
def promote(request: Request, fleet: Fleet, data: Data, stage: str) -> str:
    coverage = fleet_decisions.promote(fleet, stage, data["digest"], by=request.user)
    _covered(request, coverage)
    promoted = listed(each.repository.name for each, promotion in coverage.covered.items() if promotion)
    planning = listed(each.repository.name for each, promotion in coverage.covered.items() if not promotion)
    sentences = [f"Promoted {stage} in {promoted}."] if promoted else []
    if planning:
        sentences.append(f"Planning {stage} again in {planning}. It is promoted if the evidence stays the same.")
    return " ".join(sentences)


@decision
def set_aside(request: Request, fleet: Fleet, data: Data) -> str:
    campaign = _member(request, fleet, data)
    fleets.set_aside(campaign, data["comment"], by=request.user)
    return f"{campaign.repository} is set aside."


@decision
def take_back(request: Request, fleet: Fleet, data: Data) -> str:
    campaign = _member(request, fleet, data)
    fleets.take_back(campaign, data["comment"], by=request.user)
    return f"The fleet waits for {campaign.repository} again."


@decision
def abandon(request: Request, fleet: Fleet, data: Data) -> str:
    fleets.abandon(fleet, data["comment"], by=request.user)
    return "The fleet is abandoned."


def _member(request: Request, fleet: Fleet, data: Data) -> Campaign:
    campaign = fleet.campaigns.filter(pk=data["campaign"] or 0).first()
    if campaign is None:
        access.require(request.user, Action.REVIEW)
        raise Refused("Choose one of the fleet's repositories.")
    return campaign
