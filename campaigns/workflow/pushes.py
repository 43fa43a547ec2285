"""When a direct push may go. It sits on the head that the current revision was built on, and on no other."""

from campaigns import jobs
from campaigns.facts import Facts
from campaigns.models import Campaign, Delivery, DeliveryMode, Job
from campaigns.workflow import rebuild
from campaigns.workflow.transaction import change


def begin(read: Delivery, commit: str) -> bool:
    """Whether the commit, made from the delivery as it was read, may be pushed now."""
    with change():
        ready = _ready(Facts.load(read.promotion.stage.campaign_id))
        if not any((each.pk, each.patch_id, each.paths) == (read.pk, read.patch_id, read.paths) for each in ready):
            return False
        Delivery.objects.filter(pk=read.pk).update(attempted_commit=commit)
        return True


def branch_moved(read: Delivery, head: str) -> None:
    """A new revision finds out whether the environments still read what was tested."""
    with change():
        campaign = Campaign.objects.get(pk=read.promotion.stage.campaign_id)
        if not Delivery.objects.filter(pk=read.pk, patch=read.patch_id, status=Delivery.Status.PENDING).exists():
            resume(campaign.pk)
        elif campaign.is_open and not campaign.revising_because:
            rebuild.request(campaign, f"{read.ref} moved to {head[:10]}.")


def resume(campaign_id: int) -> None:
    with change():
        send_ready(Facts.load(campaign_id))


def send_ready(facts: Facts) -> None:
    asked = set(Job.objects.filter(kind=Job.Kind.DELIVER).values_list("subject_id", flat=True))
    if ready := [delivery.pk for delivery in _ready(facts) if delivery.pk not in asked]:
        jobs.enqueue(Job.Kind.DELIVER, ready, campaign=facts.campaign)


def _ready(facts: Facts) -> list[Delivery]:
    """No stage gets ahead of an earlier one that is being planned again, or whose push is still to go."""
    campaign = facts.campaign
    if not campaign.is_open or campaign.revising_because:
        return []
    pushes = Delivery.objects.filter(promotion__stage__campaign=campaign, mode=DeliveryMode.PUSH)
    unsent = list(pushes.filter(status__in=Delivery.UNSENT).select_related("promotion__stage"))
    positions = [delivery.promotion.stage.position for delivery in unsent]
    positions += [rollout.stage.position for rollout in facts.rollouts if rollout.promotion_id is None]
    first = min(positions, default=0)
    return [
        delivery
        for delivery in unsent
        if delivery.status == Delivery.Status.PENDING and delivery.promotion.stage.position == first
    ]
