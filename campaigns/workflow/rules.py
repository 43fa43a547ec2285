"""What an operator does to rules."""

from django.utils import timezone

from campaigns.access import Action
from campaigns.audit import chain
from campaigns.errors import Refused
from campaigns.models import Rule, RulePause, User
from campaigns.workflow.steps import evaluations
from campaigns.workflow.transaction import attempt

MOST_RULES = 500
_ALL = "all rules"


def create(rule: Rule, *, by: User) -> Rule:
    with attempt("add a rule", rule.name, by, Action.OPERATE):
        if Rule.objects.listed().filter(name=rule.name).exists():
            raise Refused(f"There is a rule named {rule.name}. Change it, or choose another name.")
        if Rule.objects.listed().count() >= MOST_RULES:
            raise Refused(f"There can be {MOST_RULES} rules. Remove one, or cover more sources with a pattern.")
        rule.created_by = by
        _save("rule.created", rule, by)
    return rule


def change(rule: Rule, *, by: User) -> Rule:
    with attempt("change a rule", rule, by, Action.OPERATE):
        stored = _stored(rule)
        if stored.name != rule.name:
            raise Refused("A rule keeps its name, since the audit trail names it.")
        if any(getattr(stored, name) != getattr(rule, name) for name in Rule.TERMS):
            rule.edition = stored.edition + 1
            _save("rule.changed", rule, by)
    return rule


def remove(rule: Rule, *, by: User) -> None:
    """The campaigns that it opened go on."""
    with attempt("remove a rule", rule, by, Action.OPERATE):
        Rule.objects.filter(pk=_stored(rule).pk).update(removed_at=timezone.now())
        chain.record("rule.removed", rule, by=by)


def pause(*, by: User) -> None:
    with attempt("pause the rules", _ALL, by, Action.OPERATE):
        _, is_new = RulePause.objects.get_or_create(pk=1, defaults={"by": by})
        if is_new:
            chain.record("rules.paused", _ALL, by=by)


def resume(*, by: User) -> None:
    with attempt("resume the rules", _ALL, by, Action.OPERATE):
        if RulePause.objects.all().delete()[0]:
            chain.record("rules.resumed", _ALL, by=by)
            evaluations.request()


def _stored(rule: Rule) -> Rule:
    stored = Rule.objects.listed().filter(pk=rule.pk).first()
    if stored is None:
        raise Refused("That rule has been removed.")
    return stored


def _save(kind: str, rule: Rule, by: User) -> None:
    rule.evaluated_at, rule.reasons = None, []
    rule.save()
    chain.record(kind, rule, by=by, terms=rule.terms())
    evaluations.request()
