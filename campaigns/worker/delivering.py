"""Sending out what a promotion released."""

from functools import partial

from campaigns.delivery import branch
from campaigns.models import Delivery
from campaigns.worker import Store, nothing
from campaigns.workflow import deliveries
from runners.host import Host


def deliver(delivery_id: int, host: Host) -> Store:
    delivery = Delivery.objects.filter(pk=delivery_id, status=Delivery.Status.PENDING).first()
    if delivery is None:
        return nothing
    return partial(deliveries.succeed, delivery_id, branch.push(delivery, host))
