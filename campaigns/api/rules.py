"""Rules, through their page's form."""

from datetime import datetime
from functools import partial
from typing import Annotated, Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate
from pydantic import StringConstraints

from campaigns.api.auth import Request, Token
from campaigns.api.forms import validated
from campaigns.api.paging import ById
from campaigns.api.setup_inputs import Line, Settings
from campaigns.api.setup_inputs import _optional as optional
from campaigns.forms.rules import RuleForm
from campaigns.models import Rule, RulePause, Scope
from campaigns.rules import previews
from campaigns.workflow import rules
from campaigns.workflow.transaction import change

router = Router(tags=["Rules"])
_OPERATOR = Token(Scope.OPERATE)
# A blank one, as from a script's unset variable, would leave the list empty and so cover every repository.
_RepositoryName = Annotated[Line, StringConstraints(strip_whitespace=True, min_length=1)]


class RuleTerms(Settings):
    sources: list[Line] = optional("Addresses as --module and --provider take them, patterns, or a tool's name.")
    repositories: list[_RepositoryName] = optional("Names or patterns. Empty means all.")
    up_to: Rule.Step = optional("By default patch.")
    min_age_hours: int = optional("By default 72, from when Lockstep first saw the release.")
    schedule: Line = optional("Such as Mon-Thu 09:00-16:00 Europe/Berlin. Empty means any time.")
    skip: list[Line] = optional("Such as 5.1.0, 6.* or hashicorp/aws=5.1.0.")
    together: bool = optional("The sources' releases go in one campaign or fleet.")
    init_upgrade: bool = optional(
        "In place of sources: run init -upgrade once in each window of the schedule. "
        "Neither up_to nor min_age_hours applies."
    )
    max_open: int = optional("By default 5. A fleet counts as one.")
    enabled: bool = optional()


class NewRule(RuleTerms):
    name: Line


class StoredRule(Schema):
    id: int
    name: str
    sources: list[str]
    repositories: list[str]
    up_to: str
    min_age_hours: int
    schedule: str
    skip: list[str]
    together: bool
    init_upgrade: bool
    max_open: int
    enabled: bool
    created_by: str = Field(alias="created_by.username")
    created_at: datetime
    evaluated_at: datetime | None = Field(description="Null until a worker has evaluated these terms.")
    reasons: list[str] = Field(description="Why it opened nothing more then.")


class WouldOpen(Schema):
    title: str
    upgrades: list[str]
    repositories: list[str] = Field(description="With more than one, it is a fleet.")
    environments: int = Field(description="How many have a version that it would move.")
    replaces: list[str]


class RulePreview(Schema):
    opens: list[WouldOpen]
    waits_until: str = Field(description="When its schedule next lets it open them. Empty if that is now.")
    reasons: list[str] = Field(description="Why it would open no more.")


class Pause(Schema):
    paused: bool


def _listed() -> QuerySet[Rule]:
    return Rule.objects.listed().select_related("created_by")


def _filled(stored: Rule | None, body: Settings) -> Rule:
    return validated(partial(RuleForm, instance=stored), body.given()).instance


@router.get("rules", response=list[StoredRule])
@paginate(ById)
def list_rules(request: Request) -> QuerySet[Rule]:
    return _listed()


@router.post("rules", response={201: StoredRule}, auth=_OPERATOR)
def add_rule(request: Request, body: NewRule) -> Status[Rule]:
    return Status(201, rules.create(_filled(None, body), by=request.auth))


@router.post("rules/preview", response=RulePreview, auth=_OPERATOR)
def preview_rule(request: Request, body: RuleTerms) -> previews.Preview:
    """What a new rule with these terms would open now. It stores nothing."""
    return previews.of(validated(partial(RuleForm, is_preview=True), body.given()).instance)


@router.get("rules/pause", response=Pause)
def read_pause(request: Request) -> dict[str, Any]:
    return {"paused": RulePause.objects.exists()}


@router.post("rules/pause", response=Pause, auth=_OPERATOR)
def pause_rules(request: Request) -> dict[str, Any]:
    """No rule opens or replaces anything until they are resumed. Open campaigns go on."""
    rules.pause(by=request.auth)
    return {"paused": True}


@router.post("rules/resume", response=Pause, auth=_OPERATOR)
def resume_rules(request: Request) -> dict[str, Any]:
    rules.resume(by=request.auth)
    return {"paused": False}


@router.get("rules/{int:pk}", response=StoredRule)
def read_rule(request: Request, pk: int) -> Rule:
    return get_object_or_404(_listed(), pk=pk)


@router.patch("rules/{int:pk}", response=StoredRule, auth=_OPERATOR)
def change_rule(request: Request, pk: int, body: RuleTerms) -> Rule:
    with change():
        return rules.change(_filled(get_object_or_404(_listed(), pk=pk), body), by=request.auth)


@router.delete("rules/{int:pk}", response={204: None}, auth=_OPERATOR)
def remove_rule(request: Request, pk: int) -> Status[None]:
    """The campaigns that it opened go on."""
    rules.remove(get_object_or_404(_listed(), pk=pk), by=request.auth)
    return Status(204, None)
