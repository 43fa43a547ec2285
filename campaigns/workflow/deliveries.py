"""Recording how a delivery went."""

from django.utils import timezone

from campaigns import jobs
from campaigns.access import Action
from campaigns.audit import chain
from campaigns.errors import Refused
from campaigns.models import Delivery, Job, User
from campaigns.workflow.transaction import campaign_attempt, change


def succeed(delivery_id: int, commit: str) -> None:
    with change():
        delivery = Delivery.objects.get(pk=delivery_id)
        delivery.status, delivery.commit, delivery.error = Delivery.Status.DELIVERED, commit, ""
        delivery.delivered_at = timezone.now()
        delivery.save()
        campaign = delivery.promotion.stage.campaign
        chain.record("delivery.sent", delivery, campaign=campaign, commit=commit, paths=delivery.paths)


def fail(delivery_id: int, message: str) -> None:
    with change():
        pending = Delivery.objects.filter(pk=delivery_id, status=Delivery.Status.PENDING)
        if delivery := pending.first():
            pending.update(status=Delivery.Status.FAILED, error=message)
            chain.record("delivery.failed", delivery, campaign=delivery.promotion.stage.campaign, error=message)


def retry(delivery: Delivery, *, by: User) -> None:
    campaign = delivery.promotion.stage.campaign
    with campaign_attempt("retry a delivery", campaign, by, Action.OPERATE):
        failed = Delivery.objects.filter(pk=delivery.pk, status=Delivery.Status.FAILED)
        if not failed.update(status=Delivery.Status.PENDING, error=""):
            raise Refused("That delivery has not failed.")
        chain.record("delivery.retried", delivery, by=by, campaign=campaign)
        jobs.enqueue(Job.Kind.DELIVER, [delivery.pk], campaign=campaign)
