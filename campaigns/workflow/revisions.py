"""Storing a revision that a worker built, and working out what still stands under it."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from campaigns import gate
from campaigns.audit import chain
from campaigns.digests import digest
from campaigns.facts import Facts
from campaigns.models import BranchPatch, Campaign, Delivery, Review, Revision, Rollout, Run
from campaigns.workflow import campaigns, progress, run_queue
from campaigns.workflow.transaction import change
from runners.spec import Footprint, Patch, Resolution, UpgradeKind

_UNPROMOTED = {
    "promotion": None,
    "promoted_run": None,
    "tested_footprint": "",
    "delivery": None,
    "merged_at": None,
    "confirmed_at": None,
}
_FROM_REVISION = ["affected", "branch", "edition", "files", "releases", "footprint", "inputs", "error", "run"]


@dataclass(frozen=True)
class Order:
    """What a revision is to be built from, as it all stood at one moment."""

    campaign: Campaign
    rollouts: list[Rollout]


def begin(campaign_id: int) -> Order | None:
    with change():
        campaign = Campaign.objects.select_related("repository", "revision").get(pk=campaign_id)
        if not campaign.is_open or not campaign.revising_because:
            return None
        campaigns.enrol(campaign)
        return Order(campaign, list(campaign.rollouts.select_related("environment")))


def fail(campaign_id: int, message: str) -> None:
    with change():
        campaign = Campaign.objects.get(pk=campaign_id)
        if campaign.is_open and campaign.revising_because:
            campaign.revision_error = message
            campaign.save(update_fields=["revision_error"])
            chain.record("revision.failed", campaign, error=message)


def store(order: Order, patches: Mapping[str, Patch], resolution: Resolution) -> None:
    with change():
        before = Facts.load(order.campaign.pk)
        campaign, previous = before.campaign, before.campaign.revision
        if not campaign.is_open or campaign.revision_requests != order.campaign.revision_requests:
            return
        footprints = {found.name: (branch, found) for branch, patch in patches.items() for found in patch.footprints}
        reshaped = previous is not None and (previous.upgrades, previous.fixes) != (campaign.upgrades, campaign.fixes)
        dropped_runs, reopened = _update_rollouts(campaign, footprints, reshaped=reshaped)
        reopened += _reopen_uncoupled(campaign)
        campaign.revision = revision = Revision.objects.create(
            campaign=campaign,
            number=previous.number + 1 if previous else 1,
            upgrades=campaign.upgrades,
            fixes=campaign.fixes,
            reason=campaign.revising_because,
            resolution=msgspec.to_builtins(resolution),
            dropped={"runs": dropped_runs, "promotions": reopened, "reviews": _dropped_reviews(before)},
        )
        _store_patches(revision, patches)
        campaign.revising_because = campaign.revision_error = ""
        campaign.save()
        chain.record(
            "revision.stored",
            revision,
            campaign=campaign,
            reason=revision.reason,
            base_commits={branch: patch.base_commit for branch, patch in patches.items()},
            patches={branch: digest(patch.changes) for branch, patch in patches.items()},
            dropped=revision.dropped,
        )
        progress.advance(campaign.pk)


def _store_patches(revision: Revision, patches: Mapping[str, Patch]) -> None:
    for branch, patch in patches.items():
        BranchPatch.objects.create(
            revision=revision,
            branch=branch,
            base_commit=patch.base_commit,
            remarks=[*(conflict.message for conflict in patch.conflicts), *patch.notes],
            content=msgspec.json.encode(patch).decode(),
        )


def _update_rollouts(
    campaign: Campaign, footprints: Mapping[str, tuple[str, Footprint]], *, reshaped: bool
) -> tuple[list[str], list[str]]:
    """Returns the environments that lost a run, and those that lost their promotion."""
    rollouts = list(campaign.rollouts.select_related("environment", "run").defer("run__content"))
    dropped, reopened = [], []
    for rollout in rollouts:
        was = rollout.footprint
        _take_footprint(campaign, rollout, *footprints[rollout.environment.name])
        if rollout.promotion_id and reshaped and rollout.footprint != was:
            reopened.append(rollout)
        if rollout.run and (not rollout.run_stands or not rollout.affected or rollout.exclusion):
            dropped.append((rollout.run.pk, str(rollout)))
            rollout.run = None
    Rollout.objects.bulk_update(rollouts, _FROM_REVISION, batch_size=200)
    run_queue.cancel(Run.objects.filter(pk__in=[pk for pk, _ in dropped]), "A new revision replaced it.")
    return [name for _, name in dropped], _reopen(reopened)


def _take_footprint(campaign: Campaign, rollout: Rollout, branch: str, footprint: Footprint) -> None:
    engine = [upgrade for upgrade in campaign.targets() if upgrade.kind is UpgradeKind.ENGINE]
    # One that cannot be read might be affected. One that is promoted stays in view after its merge.
    concerned = (footprint.affected or footprint.error) and not rollout.joined_late
    rollout.affected = bool(concerned or footprint.files or rollout.promotion_id)
    rollout.branch = branch
    rollout.edition = rollout.environment.edition
    rollout.files = list(footprint.files)
    rollout.error = footprint.error
    rollout.releases = digest(footprint.upgraded)
    rollout.footprint = digest(footprint, engine)
    rollout.inputs = digest(rollout.footprint, campaign.upgrades, campaign.fixes, rollout.edition)


def _reopen_uncoupled(campaign: Campaign) -> list[str]:
    """A held rollout that no later gate would release any more goes through its own gate again."""
    released = [group for group in Facts.load(campaign.pk).groups if all(member.promotion_id for member in group)]
    return _reopen([member for group in released for member in group if member.files and not member.delivery_id])


def _reopen(rollouts: list[Rollout]) -> list[str]:
    unsent = (Delivery.Status.PENDING, Delivery.Status.FAILED)
    withdrawn = list(Delivery.objects.filter(rollouts__in=rollouts, status__in=unsent).values_list("pk", flat=True))
    Delivery.objects.filter(pk__in=withdrawn).update(status=Delivery.Status.WITHDRAWN)
    Rollout.objects.filter(delivery__in=withdrawn).update(delivery=None)
    Rollout.objects.filter(pk__in=[rollout.pk for rollout in rollouts]).update(**_UNPROMOTED)
    return [str(rollout) for rollout in rollouts]


def _dropped_reviews(before: Facts) -> list[str]:
    """The reviews of the last revision's unpromoted stages that are not about the evidence as it is now."""
    after = Facts.load(before.campaign.pk)
    standing = {review.pk for stage in after.stages for review in gate.evaluate(after, stage).reviews}
    earlier = before.campaign.revisions.values_list("dropped__reviews", flat=True)
    reported = {line for lines in earlier for line in lines or ()}
    lines = (
        f"{review} in {review.stage} (review {review.pk})"
        for review in before.reviews
        if review.kind != Review.Kind.EXCLUSION and review.pk not in standing and after.judged_by(review.stage)
    )
    return [line for line in lines if line not in reported]
