"""What a campaign has merged, and the campaigns that would undo it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec
from django.db.models import Q

from campaigns.gate.rows import RolloutRow
from campaigns.models import (
    Campaign,
    Delivery,
    DeliveryMode,
    Environment,
    Event,
    Pin,
    Promotion,
    Revision,
    Rollout,
    Run,
)
from runners.errors import RunnerError
from runners.result import HazardKind
from runners.source.addresses import provider_source
from runners.source.targets import upgrade_for
from runners.source.upgrades import parse_upgrade
from runners.spec import TERRAGRUNT, Engine, Footprint, Resolution, RootKind, Upgrade, UpgradeKind

_MILESTONES = ("rollout.merged", "rollout.reverted", "rollout.overtaken")
_Pinned = tuple[str, str, str]  # a pin's kind, source and version


class _Releases(msgspec.Struct, gc=False):
    """The part of a stored footprint that most environments have in common, and that is so decoded only once."""

    base: msgspec.Raw = msgspec.Raw(b"{}")
    upgraded: msgspec.Raw = msgspec.Raw(b"{}")


_RELEASES = msgspec.json.Decoder(_Releases)


@dataclass(frozen=True)
class Offer:
    """Environments that had the same versions before."""

    upgrades: tuple[Upgrade, ...]
    rollouts: list[Rollout]
    warnings: list[str]
    reversal: Campaign | None  # the open campaign that takes them back already

    @property
    def is_complete(self) -> bool:
        return bool(self.upgrades) and all(upgrade.target for upgrade in self.upgrades)


def merged(campaign: Campaign) -> list[Rollout]:
    """The rollouts that were merged, also those reopened since and those whose merge no revision has seen yet."""
    deliveries = Delivery.objects.filter(promotion__stage__campaign=campaign)
    landed = deliveries.filter(Q(pull_state="merged") | Q(mode=DeliveryMode.PUSH, status="delivered"))
    events = Event.objects.filter(campaign_id=campaign.pk, kind__in=_MILESTONES)
    latest = {pk: "rollout.merged" for carries in landed.values_list("carries", flat=True) for pk in carries}
    latest |= dict(events.order_by("pk").values_list("subject_id", "kind"))
    delivered = {pk for carries in deliveries.values_list("carries", flat=True) for pk in carries}
    rollouts = campaign.rollouts.filter(pk__in=[pk for pk in delivered if latest.get(pk) == "rollout.merged"])
    return list(rollouts.select_related("environment").order_by("stage__position", "environment__name"))


def offers(campaign: Campaign) -> list[Offer]:
    back: dict[str, dict[tuple[str, str], Upgrade]] = defaultdict(dict)
    # The earliest promotion saw the versions from before the campaign.
    for noted in (
        Promotion.objects.filter(stage__campaign=campaign).order_by("pk").values_list("undoing_upgrades", flat=True)
    ):
        for pk, upgrades in msgspec.convert(noted, dict[str, list[Upgrade]]).items():
            back[pk] = {(upgrade.kind, upgrade.source): upgrade for upgrade in upgrades} | back[pk]
    groups = defaultdict(list)
    for rollout in merged(campaign):
        groups[tuple(sorted(back[str(rollout.pk)].values(), key=str))].append(rollout)
    reversing = Rollout.objects.filter(campaign__reverses=campaign, campaign__status=Campaign.Status.OPEN, exclusion="")
    begun = {rollout.environment_id: rollout.campaign for rollout in reversing.select_related("campaign")}
    return [
        Offer(upgrades, rollouts, _one_way(rollouts), begun.get(rollouts[0].environment_id))
        for upgrades, rollouts in groups.items()
    ]


def _one_way(rollouts: list[Rollout]) -> list[str]:
    runs = Run.objects.filter(rollout__in=rollouts, content__contains=HazardKind.ONE_WAY_STATE).exclude(promotions=None)
    messages: set[str] = set()
    for run in runs.iterator():
        if result := run.result():
            messages.update(hazard.message for hazard in result.hazards if hazard.kind is HazardKind.ONE_WAY_STATE)
    return sorted(messages)


def undoing_upgrades(revision: Revision, rollouts: Sequence[RolloutRow]) -> dict[str, list[Any]]:
    """The upgrades that would undo each rollout, as JSON. A promotion notes them, since a scan replaces the pins."""
    edited = [rollout for rollout in rollouts if rollout.files]
    targets, stages = revision.targets(), {rollout.stage_id for rollout in edited}
    environments = Rollout.objects.filter(stage__in=stages).values("environment")
    stored = revision.footprints().filter(environment__in=environments).order_by()
    footprints = dict(stored.values_list("environment", "content"))
    pins, found = defaultdict(list), Pin.objects.filter(environment__in=environments)
    if all(target.kind is not UpgradeKind.INIT_UPGRADE for target in targets):
        found = found.filter(source__in=[target.source for target in targets])
    written = found.exclude(kind=UpgradeKind.TERRAGRUNT)
    for pk, kind, source, locked, constraint in written.values_list(
        "environment", "kind", "source", "locked", "constraint"
    ):
        pins[pk].append((kind, source, locked or constraint.lstrip("= ")))
    # Terragrunt goes back to the release in use, whatever ranges stand beside it.
    if upgrade_for(targets, UpgradeKind.TERRAGRUNT, TERRAGRUNT):
        units = Environment.objects.filter(pk__in=environments, kind=RootKind.TERRAGRUNT)
        for pk, version in units.values_list("pk", "terragrunt_version"):
            pins[pk].append((UpgradeKind.TERRAGRUNT, TERRAGRUNT, version))

    @cache
    def undoing(engine: str, base: bytes, upgraded: bytes, pins: tuple[_Pinned, ...]) -> list[Any]:
        before, after = (msgspec.json.decode(side, type=Resolution) for side in (base, upgraded))
        footprint = Footprint(name="", affected=True, base=before, upgraded=after)
        return [msgspec.to_builtins(upgrade) for upgrade in _undoing(targets, engine, footprint, pins)]

    noted = {}
    for rollout in edited:
        releases, engine = _RELEASES.decode(footprints[rollout.environment_id]), rollout.environment.settings.engine
        own_pins = tuple(pins[rollout.environment_id])
        noted[str(rollout.id)] = undoing(engine, bytes(releases.base), bytes(releases.upgraded), own_pins)
    return noted


def named_targets(targets: Sequence[Upgrade], footprint: Footprint) -> dict[tuple[UpgradeKind, str], Upgrade]:
    """The targets by kind and source, with the releases that `init -upgrade` stands for in its place."""
    named = {(target.kind, target.source): target for target in targets}
    if not named.pop((UpgradeKind.INIT_UPGRADE, ""), None):
        return named
    found = [Upgrade(UpgradeKind.PROVIDER, provider_source(r.source), r.version) for r in footprint.upgraded.providers]
    found += [Upgrade(UpgradeKind.MODULE, r.package, r.version) for r in footprint.upgraded.modules]
    return {(each.kind, each.source): each for each in found} | named


def _undoing(
    targets: Sequence[Upgrade], engine_name: str, footprint: Footprint, pins: Sequence[_Pinned]
) -> Iterator[Upgrade]:
    before = _versions_before(footprint, pins)
    for key, target in named_targets(targets, footprint).items():
        if target.kind is UpgradeKind.ENGINE:
            engine = Engine.parse(engine_name)
            yield Upgrade(target.kind, engine.name, engine.version, not target.downgrade)
        elif old := before.get(key, set()) - {target.target}:
            yield _back_to(target, old.pop() if len(old) == 1 else "")


def _versions_before(footprint: Footprint, pins: Sequence[_Pinned]) -> dict[tuple[UpgradeKind, str], set[str]]:
    pinned = defaultdict(set)
    for kind, source, version in pins:
        pinned[UpgradeKind(kind), source].add(version)
    resolved = {(UpgradeKind.PROVIDER, provider_source(r.source)): {r.version} for r in footprint.base.providers}
    return pinned | resolved | {(UpgradeKind.MODULE, r.package): {r.version} for r in footprint.base.modules}


def _back_to(target: Upgrade, version: str) -> Upgrade:
    try:
        back = parse_upgrade(target.kind, target.source, version).target
    except RunnerError:  # a range, a commit, or several versions
        back = ""
    return Upgrade(target.kind, target.source, back, not target.downgrade)
