"""The buttons that mend a red campaign."""

from typing import Any

from campaigns.errors import Refused
from campaigns.models import Campaign
from campaigns.web.forms.decisions import DecisionForm
from campaigns.web.forms.fixes import FixForm
from campaigns.web.pages import Request
from campaigns.web.views.decisions import decision
from campaigns.workflow import diagnoses, fixes


def _posted(request: Request, field: str) -> Any:
    form = FixForm(request.POST)
    if not form.is_valid():
        raise Refused(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data[field]


@decision
def use(request: Request, campaign: Campaign, form: DecisionForm) -> str:
    fixes.use_suggestion(campaign, _posted(request, "diagnosis") or 0, by=request.user)
    return "The fix is part of the campaign. Building a new revision."


@decision
def accept(request: Request, campaign: Campaign, form: DecisionForm) -> str:
    fixes.accept(campaign, _posted(request, "fix"), by=request.user)
    return "The commit is accepted. Building a new revision."


@decision
def drop(request: Request, campaign: Campaign, form: DecisionForm) -> str:
    fixes.drop(campaign, _posted(request, "fix"), by=request.user)
    return "The fix is dropped. The targets stay as they are."


@decision
def watch(request: Request, campaign: Campaign, form: DecisionForm) -> str:
    fixes.watch(campaign, _posted(request, "branch"), by=request.user)
    return "Reading the branch. Nothing on it is planned until it is accepted."


@decision
def unwatch(request: Request, campaign: Campaign, form: DecisionForm) -> str:
    fixes.unwatch(campaign, _posted(request, "branch"), by=request.user)
    return "The branch is no longer watched."


@decision
def find_safe(request: Request, campaign: Campaign, form: DecisionForm) -> str:
    diagnoses.search(campaign, _posted(request, "run") or 0, _posted(request, "upgrade") or 0, by=request.user)
    return "Planning the neighbouring releases."


@decision
def use_release(request: Request, campaign: Campaign, form: DecisionForm) -> str:
    diagnoses.use_release(campaign, _posted(request, "search") or 0, _posted(request, "version"), by=request.user)
    return "The target is changed. Building a new revision."
