"""When each stage was last confirmed anywhere in a fleet that keeps in step. Its soak times are counted from that."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from django.db.models import F, Max, Q

from campaigns.gate.fleet_order import Holdup
from campaigns.gate.outline import Outline
from campaigns.models import CampaignStage, Passage

Confirmations = dict[int, datetime]  # by the id of each stage in the settings


def of_each(outlines: Sequence[Outline]) -> dict[int, Confirmations]:
    """By the campaign's id. It asks nothing unless a stage of a fleet has a soak time."""
    soaking = [known.campaign for known in outlines if any(stage.soak_hours for stage in known.stages)]
    fleets = {campaign.pk: campaign.fleet_id for campaign in soaking if campaign.fleet_id}
    found = _load(set(fleets.values()))
    return {pk: found[fleet] for pk, fleet in fleets.items()}


def begun(fleet_ids: Collection[int], holdups: Mapping[int, Sequence[Holdup]]) -> dict[int, list[tuple[int, datetime]]]:
    """By the fleet's id, the confirmations that a soak is counted from. One of a stage that holds others up is not."""
    soaking = CampaignStage.objects.filter(campaign__fleet__in=fleet_ids, soak_hours__gt=0).order_by()
    found = {}
    for fleet, confirmations in _load(set(soaking.values_list("campaign__fleet", flat=True).distinct())).items():
        behind = {holdup.stage_id for holdup in holdups.get(fleet, ())}
        found[fleet] = sorted((stage, at) for stage, at in confirmations.items() if stage and stage not in behind)
    return found


def _load(fleet_ids: Collection[int]) -> dict[int, Confirmations]:
    passages = Passage.objects.filter(
        # One that was held went out with a later stage, and must not start that stage's soak again elsewhere.
        Q(delivery=None) | Q(delivery__promotion__stage=F("rollout__stage")),
        rollout__campaign__fleet__in=fleet_ids,
        rollout__campaign__fleet__in_step=True,
        rollout__campaign__set_aside="",
        rollout__exclusion="",
        confirmed_at__isnull=False,
    )
    groups = passages.values_list("rollout__campaign__fleet", "rollout__stage__stage").order_by()
    found: dict[int, Confirmations] = defaultdict(dict)
    for fleet, stage, last in groups.annotate(Max("confirmed_at")):
        found[fleet][stage] = last
    return found
