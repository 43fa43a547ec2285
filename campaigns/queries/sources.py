"""What a repository pins, as a list to choose upgrades from."""

from collections import defaultdict
from dataclasses import dataclass

from campaigns.models import Pin, Repository
from runners.spec import UpgradeKind


@dataclass(frozen=True)
class Source:
    kind: UpgradeKind
    name: str
    versions: list[str]  # locked where known, otherwise as constrained


def upgradable(repository: Repository) -> list[Source]:
    pins = Pin.objects.filter(environment__in=repository.environments.in_use()).exclude(kind=UpgradeKind.ENGINE)
    versions = defaultdict(set)
    for kind, source, locked, constraint in pins.values_list("kind", "source", "locked", "constraint").distinct():
        versions[UpgradeKind(kind), source].add(locked or constraint or "any")
    found = [Source(kind, name, sorted(seen)) for (kind, name), seen in versions.items()]
    return sorted(found, key=lambda source: (source.kind is UpgradeKind.MODULE, source.name))
