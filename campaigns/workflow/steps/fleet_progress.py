"""What a fleet does when one of its campaigns has moved: it wakes the others, or it ends."""

from django.utils import timezone

from campaigns import jobs
from campaigns.audit import chain
from campaigns.digests import digest
from campaigns.gate import fleet_endings, fleet_order
from campaigns.models import Campaign, CampaignStage, Fleet, Job
from campaigns.workflow.steps import fleet_approvals, notices

Status = Campaign.Status


def follow(campaign: Campaign, *, has_left: bool = False) -> None:
    """Safe to call at any time, inside a change.

    One that `has_left` wakes the others in any case, since a notification may have waited for its plans alone.
    """
    fleet = Fleet.objects.filter(pk=campaign.fleet_id, status=Status.OPEN).first() if campaign.fleet_id else None
    if fleet is None:
        return
    if not fleet.campaigns.filter(status=Status.OPEN).exists():
        _end(fleet)
        return
    # The frontier moves once or twice for each stage, and not once for each repository.
    holdups = fleet_order.load([fleet.pk]).get(fleet.pk, [])
    frontier = digest(fleet_order.frontier(holdups), fleet_approvals.is_being_built(fleet.pk))
    if has_left or frontier != fleet.woken_digest:
        fleet.woken_digest = frontier
        fleet.save(update_fields=["woken_digest"])
        wake(fleet)


def wake(fleet: Fleet) -> None:
    """Has each campaign look at its open gate again, in a job of its own, so that no change holds the lock for all."""
    gates = CampaignStage.objects.filter(
        campaign__fleet=fleet, campaign__status=Status.OPEN, status=CampaignStage.Status.OPEN
    )
    gates.update(attended_digest="")
    jobs.enqueue(Job.Kind.ADVANCE, gates.order_by("campaign").values_list("campaign", flat=True))


def _end(fleet: Fleet) -> None:
    members = fleet.campaigns.select_related("repository").defer("repository__problems")
    ending = fleet_endings.of(fleet, list(members.order_by("repository__name")))
    fleet.status, fleet.ended_at = ending.status, timezone.now()
    fleet.save(update_fields=["status", "ended_at"])
    chain.record(
        "fleet.ended",
        fleet,
        status=fleet.status,
        overtaken=ending.overtaken,
        abandoned=ending.abandoned,
        on_other_targets=ending.on_other_targets,
    )
    notices.announce_fleet(fleet, f"Fleet {fleet.status}", str(ending))
