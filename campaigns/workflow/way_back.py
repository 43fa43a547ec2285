"""The upgrades that would undo a promotion. They are noted then, since the scan after the merge replaces the pins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from campaigns.models import Pin, Revision
from campaigns.rows import RolloutRow
from runners.errors import RunnerError
from runners.source.addresses import provider_source
from runners.source.upgrades import parse_upgrade
from runners.spec import Engine, Footprint, Upgrade, UpgradeKind


def upgrades(revision: Revision, rollouts: Sequence[RolloutRow]) -> dict[str, list[Upgrade]]:
    footprints = {found.name: found for stored in revision.patches.all() for found in stored.patch().footprints}
    pins = defaultdict(list)
    for pin in Pin.objects.filter(environment__in=[rollout.environment_id for rollout in rollouts]).defer("hashes"):
        pins[pin.environment_id].append(pin)
    targets = revision.targets()
    return {
        str(rollout.pk): list(_undoing(targets, rollout, footprints[str(rollout)], pins[rollout.environment_id]))
        for rollout in rollouts
        if rollout.files and str(rollout) in footprints
    }


def _undoing(
    targets: Sequence[Upgrade], rollout: RolloutRow, footprint: Footprint, pins: list[Pin]
) -> Iterator[Upgrade]:
    before = _versions_before(footprint, pins)
    moved = {(target.kind, target.source): target for target in targets}
    if moved.pop((UpgradeKind.INIT_UPGRADE, ""), None):
        found = [
            Upgrade(UpgradeKind.PROVIDER, provider_source(r.source), r.version) for r in footprint.upgraded.providers
        ]
        found += [Upgrade(UpgradeKind.MODULE, r.package, r.version) for r in footprint.upgraded.modules]
        moved = {(each.kind, each.source): each for each in found} | moved
    for key, target in moved.items():
        if target.kind is UpgradeKind.ENGINE:
            engine = Engine.parse(rollout.environment.settings["engine"])
            yield Upgrade(target.kind, engine.name, engine.version, not target.downgrade)
        elif old := before.get(key, set()) - {target.target}:
            yield _back_to(target, old.pop() if len(old) == 1 else "")


def _versions_before(footprint: Footprint, pins: list[Pin]) -> dict[tuple[UpgradeKind, str], set[str]]:
    pinned = defaultdict(set)
    for pin in pins:
        pinned[UpgradeKind(pin.kind), pin.source].add(pin.locked or pin.constraint.lstrip("= "))
    resolved = {(UpgradeKind.PROVIDER, provider_source(r.source)): {r.version} for r in footprint.base.providers}
    return pinned | resolved | {(UpgradeKind.MODULE, r.package): {r.version} for r in footprint.base.modules}


def _back_to(target: Upgrade, version: str) -> Upgrade:
    try:
        back = parse_upgrade(target.kind, target.source, version).target
    except RunnerError:  # a range, a commit, or several versions
        back = ""
    return Upgrade(target.kind, target.source, back, not target.downgrade)
