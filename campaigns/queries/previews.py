"""What a preview's patches mean for the environments, and what would clear their conflicts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from campaigns.gate import coupling
from campaigns.models import Preview
from campaigns.queries.sources import Source, version_of
from runners.source.constraints import Dialect, InvalidConstraint, admits
from runners.source.refs import parse_tag
from runners.spec import Conflict, Footprint, Patch, Upgrade, UpgradeKind


@dataclass(frozen=True)
class Summary:
    patches: dict[str, Patch]
    planned: list[str]
    left_out: list[str]  # affected, and not chosen
    coupled: list[list[str]]
    conflicts: list[Conflict]
    offers: list[Upgrade]  # what the conflicts ask for; the target is empty where no known release would do
    errors: list[tuple[str, list[str]]]  # other than conflicts, each with the environments that it stops
    unread: list[str]
    unlisted: list[Upgrade]  # targets that are not among their source's known releases


def summary(preview: Preview, sources: Sequence[Source]) -> Summary:
    patches = preview.patches()
    ids = set(preview.environments)
    chosen = {name for pk, name in preview.repository.environments.values_list("pk", "name") if pk in ids}
    footprints = [footprint for patch in patches.values() for footprint in patch.footprints]
    affected = [footprint.name for footprint in footprints if footprint.affected or footprint.files]
    coupled = []
    for patch in patches.values():
        for group in coupling.groups(patch.footprints, lambda footprint: footprint.files):
            if len(group) > 1:
                coupled.append([footprint.name for footprint in group])
    conflicts = [conflict for patch in patches.values() for conflict in patch.conflicts]
    return Summary(
        patches=patches,
        planned=[name for name in affected if name in chosen],
        left_out=[name for name in affected if name not in chosen],
        coupled=coupled,
        conflicts=conflicts,
        offers=list(_offers(conflicts, preview.targets(), sources)),
        errors=_other_errors(footprints, conflicts),
        unread=sorted({source for patch in patches.values() for source in patch.unread}),
        unlisted=[upgrade for upgrade in preview.targets() if is_unlisted(upgrade, sources)],
    )


def _other_errors(footprints: Sequence[Footprint], conflicts: Sequence[Conflict]) -> list[tuple[str, list[str]]]:
    told = {f"{each.file}:{each.line}: {each.message}" for each in conflicts}
    errors = defaultdict(list)
    for footprint in footprints:
        if not told.issuperset(footprint.error.splitlines()):
            errors[footprint.error].append(footprint.name)
    return list(errors.items())


def _offers(conflicts: Sequence[Conflict], targets: Sequence[Upgrade], sources: Sequence[Source]) -> Iterator[Upgrade]:
    needs = defaultdict(set)
    for conflict in conflicts:
        if conflict.remedy:
            needs[conflict.remedy].add(conflict.needs)
    for remedy, constraints in needs.items():
        offers = []
        for source in _products(remedy, sources):
            if release := _release_for(source, constraints - {""}):
                offers.append(Upgrade(remedy.kind, remedy.source, release))
        new_offers = [offer for offer in offers if offer not in targets]
        yield from new_offers or [remedy]


def _products(upgrade: Upgrade, sources: Sequence[Source]) -> list[Source]:
    """The sources that it names: one, or one for each product of a git repository."""
    return [source for source in sources if (source.kind, source.name) == (upgrade.kind, upgrade.source)]


def _release_for(source: Source, constraints: set[str]) -> str | None:
    """The smallest step that meets the constraints. What a module's release needs is unknown, so it is the newest."""
    if source.kind is UpgradeKind.MODULE:
        return source.newer[-1] if source.newer else None
    with suppress(InvalidConstraint):
        dialect = Dialect(source.kind)
        for release in source.newer:
            if all(admits(constraint, release, dialect) for constraint in constraints):
                return release
    return None


def is_unlisted(upgrade: Upgrade, sources: Sequence[Source]) -> bool:
    tag = parse_tag(upgrade.target)
    if not tag or tag.version.prerelease:
        return False
    known: list[str] = []
    for source in _products(upgrade, sources):
        if tag.product in ("", source.product):
            known += source.releases
    return bool(known) and tag.version not in map(version_of, known)
