"""What happens at the open gate with nobody there: dropped reviews, notices, and promotions that need no press."""

from datetime import datetime, timedelta

from django.conf import settings

from campaigns import access
from campaigns.audit import chain
from campaigns.digests import digest
from campaigns.gate import checks, links
from campaigns.gate.checks import CheckName, Gate
from campaigns.gate.facts import Facts
from campaigns.gate.outline import Outline
from campaigns.gate.rows import RolloutRow
from campaigns.models import CampaignStage, Event, Review, RolloutState, Run, User
from campaigns.workflow.steps import dropped_reviews, notices, notify_addresses
from campaigns.workflow.steps import promotions as promotion_steps
from campaigns.workflow.steps import runs as run_steps

_LONGEST_LEAD = timedelta(hours=1)


def attend(outline: Outline, stage: CampaignStage) -> bool:
    """True if it promoted the stage.

    A gate reads every rollout, so it is evaluated only once its plans have ended, and only when there is news.
    """
    has_a_use = stage.promoter or stage.promotes_itself or settings.NOTIFY_URLS or stage.reviews.exists()
    if not has_a_use or not _has_news(outline, stage) or _is_being_planned(outline, stage):
        return False
    facts = Facts.of(outline)
    gate = checks.evaluate(facts, stage)
    # A review returns if a new plan finds what the last one did, so a missing verdict does not drop it.
    if gate.passes(CheckName.PLANNED):
        dropped_reviews.record(facts, gate)
    if stage.promotes_itself and stage.promoter is None and (aging := _to_plan_again(facts, gate)):
        run_steps.add(facts.campaign, aging)
        return False
    # Before a promotion, since the notice of a whole fleet may have waited for these plans.
    notices.at_the_gate(facts, gate)
    if (stage.promoter or stage.promotes_itself) and _promote(facts, gate):
        return True
    # A scan or a look is no event of the campaign, and may be all that the gate waits for.
    if outline.is_scanned and outline.is_seen:
        stage.attended_digest = _circumstances(outline, stage)
        stage.attend_at = _next_look(facts, gate) if stage.promotes_itself else None
        stage.save(update_fields=["attended_digest", "attend_at"])
    return False


def _has_news(outline: Outline, stage: CampaignStage) -> bool:
    is_due = stage.attend_at is not None and stage.attend_at <= outline.now
    return is_due or stage.attended_digest != _circumstances(outline, stage)


def _lead(stage: CampaignStage) -> timedelta:
    """How long before its gate opens a stage is planned again. A short window could close while it was planned."""
    return min(_LONGEST_LEAD, timedelta(hours=stage.max_run_age_hours) / 2)


def _to_plan_again(facts: Facts, gate: Gate) -> list[RolloutRow]:
    """Those whose plans would keep the gate shut, once it is about to open. A long soak costs one round of plans."""
    opens_at, lead = gate.timing.opens_at, _lead(gate.stage)
    if not gate.waits_only_for_time or opens_at is None or opens_at - lead > facts.now:
        return []
    if opens_at <= facts.now:
        return gate.stale
    oldest = opens_at + lead - timedelta(hours=gate.stage.max_run_age_hours)
    return [each for each in gate.tested if each.run and (each.run.started_at or each.run.created_at) < oldest]


def _next_look(facts: Facts, gate: Gate) -> datetime | None:
    moments = gate.timing.changes
    if gate.timing.opens_at:
        moments.append(gate.timing.opens_at - _lead(gate.stage))
    return min((moment for moment in moments if moment > facts.now), default=None)


def _is_being_planned(outline: Outline, stage: CampaignStage) -> bool:
    return outline.affected(stage).filter(state=RolloutState.WAITING, exclusion="", run__status__in=Run.LIVE).exists()


def _circumstances(outline: Outline, stage: CampaignStage) -> str:
    """Changes with all that can give the gate something to do.

    Results, reviews and moves are events. A revision that may change a gate clears the stored digest instead.
    """
    events = Event.objects.filter(campaign_id=outline.campaign.pk).exclude(kind__startswith="revision.")
    writers = links.upstream([outline.campaign.pk]).get(outline.campaign.pk, ()) if outline.campaign.fleet_id else ()
    reviews = Review.objects.filter(stage__in=outline.stages).values_list("pk", "expires_at", "by")
    reviewers = User.objects.filter(pk__in={by for _, _, by in reviews}).order_by("pk", "approves")
    return digest(
        events.order_by("pk").values_list("pk", flat=True).last(),
        Event.objects.filter(campaign_id__in=writers).order_by("pk").values_list("pk", flat=True).last(),
        [(pk, expires_at and expires_at > outline.now) for pk, expires_at, _ in reviews],
        list(reviewers.values_list("pk", "is_active", "roles", "approves")),
        stage.policy(),
        sorted(notify_addresses.hearing_of(stage.name)),
    )


def _promote(facts: Facts, gate: Gate) -> bool:
    """Promotes, if it can, a stage that promotes itself or whose promoter is waiting for fresh runs."""
    stage = gate.stage
    if not facts.is_seen or any(rollout.run and rollout.run.is_live for rollout in gate.tested):
        return False
    if by := stage.promoter:
        holds = gate.is_open and gate.digest == stage.promoter_digest and access.may(by, access.Action.OPERATE)
        stage.promoter, stage.promoter_digest = None, ""
        stage.save()
        if holds:
            promotion_steps.promote(facts, gate, by=by)
            return True
        reason = " ".join(check.detail for check in gate.failing) or "The evidence changed in the fresh plans."
        chain.record("refused", facts.campaign, by=by, attempt=f"promote {stage}", reason=reason)
    if stage.promotes_itself and gate.is_open:
        if why := checks.left_to_a_person(facts, gate):
            notices.announce(
                facts.campaign, "Promotion needed", f"{stage} is ready. {why}", gate.digest, stage=stage.name
            )
            return False
        promotion_steps.promote(facts, gate, by=None)
        return True
    return False
