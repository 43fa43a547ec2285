"""The only place that writes a promotion, and decides which files it lets out."""

from typing import Any

from django.utils.text import slugify

from campaigns import jobs
from campaigns.audit import chain
from campaigns.gate.checks import Gate
from campaigns.gate.facts import Facts
from campaigns.gate.rows import RolloutRow
from campaigns.models import BranchPatch, CampaignStage, Delivery, DeliveryMode, Job, Promotion, User, bulk
from campaigns.workflow.steps import reversals, states


def promote(facts: Facts, gate: Gate, *, by: User | None) -> Promotion:
    gate.require_open()
    campaign, stage = facts.campaign, gate.stage
    judged = gate.judged
    stage.approvals = gate.approvals_needed
    if not facts.order_of_readers(stage).deferred:  # those that follow need their own
        stage.save(update_fields=["approvals"])
    promotion = Promotion(stage=stage, revision_id=campaign.revision_id or 0, by=by, digest=gate.digest)
    promotion.policy = stage.policy()
    promotion.exclusions = {rollout.pk: rollout.exclusion for rollout in judged if rollout.exclusion}
    promotion.undoing_upgrades = reversals.undoing_upgrades(promotion.revision, judged)
    promotion.save()
    runs = [rollout.run.pk for rollout in gate.tested if rollout.run]
    bulk.insert(Promotion.runs.through, [{"run_id": pk} for pk in runs], promotion_id=promotion.pk)
    promotion.reviews.set(gate.reviews)
    readers: dict[str, Any] = {"readers": facts.order_of_readers(stage).detail} if facts.reads.has_readers else {}
    chain.record(
        "stage.promoted",
        promotion,
        by=by,
        campaign=campaign,
        stage=stage.name,
        revision=promotion.revision.number,
        branch_seen_at=campaign.repository.seen_at,
        digest=gate.digest,
        policy=promotion.policy,
        runs=runs,
        reviews=[review.pk for review in gate.reviews],
        delivered_untested=[str(rollout) for rollout in gate.untested],
        **readers,
    )
    unblocked = [rollout for rollout in facts.let_out_by(stage) if rollout.files]
    deliveries: dict[int, int] = {}
    for patch in promotion.revision.patches.all():
        if here := [rollout for rollout in unblocked if rollout.branch == patch.branch]:
            delivery = _order_delivery(facts, promotion, patch, here)
            deliveries |= {rollout.id: delivery.pk for rollout in here}
    states.promote(judged, promotion, deliveries)
    return promotion


def _order_delivery(facts: Facts, promotion: Promotion, patch: BranchPatch, unblocked: list[RolloutRow]) -> Delivery:
    repository = facts.campaign.repository
    is_push = repository.delivery_mode == DeliveryMode.PUSH
    # Earlier stages that are not merged yet ride along, so that merging this one never puts it ahead of them.
    # Direct pushes go one after another instead.
    earlier = [] if is_push else _riding_along(facts, promotion.stage, patch.branch)
    ref = f"{repository.branch_prefix}{facts.campaign.pk}/{promotion.stage.name}-r{promotion.revision.number}"
    if patch.branch != repository.base_branch:
        ref = f"{ref}-{slugify(patch.branch)}-{patch.pk}"
    # Readers may follow their writers in a second promotion of the stage, on the same revision.
    if Delivery.objects.filter(promotion__stage=promotion.stage, ref=ref, note="").exists():
        ref = f"{ref}-p{promotion.pk}"
    delivery = Delivery.objects.create(
        promotion=promotion,
        patch=patch,
        paths=sorted({path for rollout in earlier + unblocked for path in rollout.files}),
        carries=[rollout.id for rollout in earlier + unblocked],
        mode=repository.delivery_mode,
        ref=patch.branch if is_push else ref,
    )
    jobs.enqueue(Job.Kind.DELIVER, [delivery.pk], campaign=facts.campaign)
    return delivery


def _riding_along(facts: Facts, stage: CampaignStage, branch: str) -> list[RolloutRow]:
    """The members of the groups that are delivered whole, as they were tested, and not merged.

    A stage that goes through its gate again takes no later one along.
    """

    def may_ride(rollout: RolloutRow) -> bool:
        return rollout.stage.position <= stage.position and _is_tested_and_unmerged(rollout)

    in_part = (group for group in facts.coupled if not all(map(may_ride, group)))
    left_out = {rollout.id for group in in_part for rollout in group}
    unmerged = (rollout for rollout in facts.rollouts if rollout.passage and may_ride(rollout))
    return [rollout for rollout in unmerged if rollout.branch == branch and rollout.id not in left_out]


def _is_tested_and_unmerged(rollout: RolloutRow) -> bool:
    passage = rollout.passage
    is_unmerged = rollout.awaits_merge and rollout.delivery_id is not None
    return is_unmerged and passage is not None and rollout.footprint_digest == passage.footprint_digest
