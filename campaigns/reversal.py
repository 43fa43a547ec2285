"""What a campaign has merged, and the campaigns that would undo it."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec
from django.db.models import Q

from campaigns.models import Campaign, Delivery, DeliveryMode, Event, Promotion, Rollout, Run
from runners.result import HazardKind
from runners.spec import Upgrade


@dataclass(frozen=True)
class Offer:
    """Environments that had the same versions before."""

    upgrades: tuple[Upgrade, ...]
    rollouts: list[Rollout]
    warnings: list[str]

    @property
    def is_complete(self) -> bool:
        return bool(self.upgrades) and all(upgrade.target for upgrade in self.upgrades)


def merged(campaign: Campaign) -> list[Rollout]:
    """Also those that were reopened since, and those whose merge no revision has seen yet."""
    deliveries = Delivery.objects.filter(promotion__stage__campaign=campaign)
    landed = deliveries.filter(Q(pull_state="merged") | Q(mode=DeliveryMode.PUSH, status="delivered"))
    events = Event.objects.filter(campaign_id=campaign.pk, kind__in=["rollout.merged", "rollout.reverted"])
    latest = {pk: "rollout.merged" for carries in landed.values_list("carries", flat=True) for pk in carries}
    latest |= dict(events.order_by("pk").values_list("subject_id", "kind"))
    delivered = {pk for carries in deliveries.values_list("carries", flat=True) for pk in carries}
    rollouts = campaign.rollouts.filter(pk__in=[pk for pk in delivered if latest.get(pk) == "rollout.merged"])
    return list(rollouts.select_related("environment").order_by("stage__position", "environment__name"))


def offers(campaign: Campaign) -> list[Offer]:
    back: dict[str, dict[tuple[str, str], Upgrade]] = defaultdict(dict)
    # The earliest promotion saw the versions from before the campaign.
    for noted in Promotion.objects.filter(stage__campaign=campaign).order_by("pk").values_list("way_back", flat=True):
        for pk, upgrades in msgspec.convert(noted, dict[str, list[Upgrade]]).items():
            back[pk] = {(upgrade.kind, upgrade.source): upgrade for upgrade in upgrades} | back[pk]
    groups = defaultdict(list)
    for rollout in merged(campaign):
        groups[tuple(sorted(back[str(rollout.pk)].values(), key=str))].append(rollout)
    return [Offer(upgrades, rollouts, _one_way(rollouts)) for upgrades, rollouts in groups.items()]


def _one_way(rollouts: list[Rollout]) -> list[str]:
    runs = Run.objects.filter(rollout__in=rollouts, content__contains=HazardKind.ONE_WAY_STATE).exclude(promotions=None)
    hazards = (hazard for run in runs.iterator() if (result := run.result()) for hazard in result.hazards)
    return sorted({hazard.message for hazard in hazards if hazard.kind is HazardKind.ONE_WAY_STATE})
