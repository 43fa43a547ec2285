"""The plan that confirms a rollout, once its branch needs no more edits."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from campaigns.gate.outline import Outline
from campaigns.models import Campaign, CampaignStage, Rollout, RolloutState, Run
from campaigns.workflow.steps import revisions as revision_steps
from campaigns.workflow.steps import runs as run_steps
from campaigns.workflow.steps import states
from runners.masking import MASK
from runners.result import Finding, RunResult, Verdict

# Lockstep cannot see the team's apply, so it looks again now and then.
LOOK_AGAIN_AFTER = timedelta(hours=1)
# The pause doubles while its plans fail, up to this.
LONGEST_PAUSE = timedelta(hours=24)


def follow(outline: Outline) -> None:
    """Queues the confirming plans that are due."""
    if ids := due([outline.campaign], outline.now):
        run_steps.add_for(outline.campaign, Rollout.objects.filter(pk__in=ids))


def due(campaigns: Collection[Campaign], now: datetime) -> dict[int, int]:
    """The rollouts that need a confirming plan, each with its campaign."""
    merged = RolloutState.MERGED, RolloutState.NOTHING_TO_MERGE
    affected = Rollout.objects.filter(stage__campaign__in=campaigns, affected=True)
    waiting = affected.filter(state__in=merged, exclusion="", error="")
    # One that ended in the future did so before the clock was set back.
    recent = Q(run__ended_at=None) | Q(run__ended_at__range=(now - LOOK_AGAIN_AFTER, now + LOOK_AGAIN_AFTER))
    soon = _due_soon_after_the_merge(waiting, campaigns, now)
    waiting = waiting.exclude(Q(run__confirms=True) & recent)
    resting = _resting(waiting.filter(run__confirms=True, run__verdict=Verdict.ERROR, run__ended_at__lte=now), now)
    return soon | {pk: campaign for pk, campaign in waiting.values_list("pk", "campaign") if pk not in resting}


def _due_soon_after_the_merge(
    waiting: QuerySet[Rollout], campaigns: Collection[Campaign], now: datetime
) -> dict[int, int]:
    """Where stages move on by themselves, nobody presses "Look again" once the pipeline has applied.

    The first plan usually comes before that apply, so the pauses start short and double until they reach the usual one.
    """
    stages = CampaignStage.objects.filter(Q(promotes_itself=True) | Q(merges_itself=True), campaign__in=campaigns)
    planned = waiting.filter(
        campaign__in=stages.values("campaign"),
        passage__merged_at__gte=now - 2 * LOOK_AGAIN_AFTER,
        run__confirms=True,
        run__status__in=(Run.Status.FINISHED, Run.Status.ERRORED),
    )
    shortest = timedelta(seconds=settings.FOLLOW_SECONDS)
    return {
        pk: campaign
        for pk, campaign, merged, ended in planned.values_list("pk", "campaign", "passage__merged_at", "run__ended_at")
        if merged and ended and now - ended >= max(shortest, ended - merged)
    }


def _resting(failing: QuerySet[Rollout], now: datetime) -> set[int]:
    """Those whose pause, which doubles with each failure in a row, is not over."""
    good = Run.objects.filter(rollout=OuterRef("rollout")).exclude(verdict=Verdict.ERROR).order_by("-pk")
    in_a_row = Run.objects.filter(rollout__in=failing, pk__gt=Coalesce(Subquery(good.values("pk")[:1]), 0))
    return {
        rollout
        for rollout, failures, last in in_a_row.values_list("rollout").annotate(Count("pk"), Max("ended_at"))
        if now < last + min(LOOK_AGAIN_AFTER * 2 ** min(failures - 1, 10), LONGEST_PAUSE)
    }


def judge(run: Run, result: RunResult) -> None:
    """Confirms the run's rollout if its plan holds only what was there before when it was promoted."""
    rollout = run.rollout
    if not rollout.awaits_confirmation:
        return
    passage = rollout.passage
    promoted = passage.run.result() if passage.run else None
    # A variable can point the environment at another state, whose plan says nothing about the one that was tested.
    if promoted and result.verdict is not Verdict.ERROR and result.state_fingerprint == promoted.state_fingerprint:
        if None not in (promoted.state_serial, result.state_serial):
            passage.serial_moved = promoted.state_serial != result.state_serial
        if _holds_nothing_new(result, promoted):
            passage.confirmed_at = timezone.now()
            serials = {"at_promotion": promoted.state_serial, "now": result.state_serial}
            states.record(rollout, RolloutState.CONFIRMED, serials=serials)
    # A fix may be deleted once it is applied. This plan was made without it, and shows that it went too soon.
    if not passage.confirmed_at and run.footprint().files:
        passage.needs_fixes = True
        revision_steps.request(rollout.campaign, f"{rollout} is not confirmed without the fix that was deleted.")
    passage.save()


def _holds_nothing_new(result: RunResult, promoted: RunResult) -> bool:
    found = *result.caused, *result.preexisting
    if result.fingerprint_format == promoted.fingerprint_format:
        known = {(each.address, each.fingerprint) for each in promoted.preexisting}
        return all((each.address, each.fingerprint) in known for each in found)
    # No fingerprint of one format matches one of another, so only the values that both runs show can be compared.
    shown = {(each.address, each.action, each.attributes) for each in promoted.preexisting}
    return all((each.address, each.action, each.attributes) in shown and _is_shown_whole(each) for each in found)


def _is_shown_whole(finding: Finding) -> bool:
    texts = (f"{each.path} {each.after}" for each in finding.attributes)
    return not any(MASK in text or "…" in text for text in texts)
