"""Prove that what the engine installed is the upgrade that was asked for, and nothing more."""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto

from runners.engine.modules import InstalledModule
from runners.errors import RunnerError
from runners.run.installed import Installed
from runners.source.addresses import SourceKind, module_source, provider_source
from runners.source.constraints import Version
from runners.source.refs import Tag, is_commit, is_floating, parse_tag
from runners.source.targets import is_ahead, is_target, moved_tag, upgraded_engine
from runners.spec import Engine, ModuleRelease, ProviderRelease, RunSpec, Upgrade, UpgradeKind


class _Effect(Enum):
    UNUSED = auto()
    REACHED = auto()
    AHEAD = auto()  # the environment is above the target, and was left there


def is_used(upgrades: Iterable[Upgrade], installed: Installed) -> bool:
    sources = {provider_source(locked.release.source) for locked in installed.providers}
    sources |= {module.source.package for module in installed.packages}
    sources |= {"terragrunt"} if installed.terragrunt else set()
    everywhere = (UpgradeKind.ENGINE, UpgradeKind.INIT_UPGRADE)
    return any(upgrade.kind in everywhere or upgrade.source in sources for upgrade in upgrades)


def moves(upgrades: Sequence[Upgrade], before: Iterable[tuple[str, ...]], after: Iterable[tuple[str, ...]]) -> bool:
    """Whether a release differs between two sides. A fix that renames a call, or adds another source, moves none."""
    old, new = ({(entry[0], entry[-1]) for entry in versions} for versions in (before, after))
    shared = dict(old).keys() & dict(new).keys()
    kinds = UpgradeKind.PROVIDER, UpgradeKind.MODULE
    return any(source in shared or any(is_target(upgrades, k, source) for k in kinds) for source, _ in old ^ new)


def parts(
    upgrades: Iterable[Upgrade],
    engine: Engine,
    before: Collection[tuple[str, ...]],
    after: Collection[tuple[str, ...]],
) -> set[str]:
    """Names for the engine, providers and module calls of the base that have reached an upgrade's target already."""
    found = set()
    # A commit or a branch does not say which release it holds. A commit that the upgrade leaves may hold the target.
    kept = {(entry[0], entry[-1]) for entry in after if is_commit(entry[-1]) or _is_branch(entry)}
    # So may a branch that it takes a call off, since the base fetches what the branch has now.
    kept |= {(entry[0], entry[-1]) for entry in before if _is_branch(entry)}
    for upgrade in upgrades:
        if upgrade.kind is UpgradeKind.ENGINE and (upgrade.source, upgrade.target) == (engine.name, engine.version):
            found.add(str(engine))
        target = parse_tag(upgrade.target)
        for source, *call, version in before:
            tag = parse_tag(version.lstrip("= "))
            if source == upgrade.source and ((source, version) in kept or _has_reached(tag, target, upgrade)):
                found.add(" in module.".join([f"{source} {version}", *filter(None, call)]))
    return found


def _is_branch(call: tuple[str, ...]) -> bool:
    return len(call) == 3 and module_source(call[0]).kind is SourceKind.GIT and is_floating(call[-1])


def _has_reached(tag: Tag | None, target: Tag | None, upgrade: Upgrade) -> bool:
    """A later release holds what the target brings."""
    if tag is None or target is None:
        return False
    is_later = tag.product == target.product and tag.version > target.version and not upgrade.downgrade
    return is_later or target.stands_for(tag)


def verify(spec: RunSpec, locked_before: Iterable[ProviderRelease], installed: Installed) -> None:
    """Raises unless the upgrade, and no other, was installed. `locked_before` is the base's committed lock file."""
    _verify_providers(spec, locked_before, installed)
    _verify_modules(spec, installed)
    if spec.footprint.written:  # its upgrades were read from these very files, which may leave a call where it was
        return
    effects = {upgrade: _effect(upgrade, spec, installed) for upgrade in spec.upgrades}
    ahead = [upgrade for upgrade, effect in effects.items() if effect is _Effect.AHEAD]
    if ahead and _Effect.REACHED not in effects.values():
        raise RunnerError(
            f"This environment is already above {ahead[0]}, so that release was not tested. "
            "Choose a newer target, or ask for a downgrade."
        )


def _verify_providers(spec: RunSpec, locked_before: Iterable[ProviderRelease], installed: Installed) -> None:
    before = {provider_source(release.source): release.version for release in locked_before}
    resolved = {release.source: release.version for release in spec.footprint.upgraded.providers}
    for release in (locked.release for locked in installed.providers):
        source, version = provider_source(release.source), release.version
        if resolved.get(release.source, version) != version:
            raise RunnerError(
                f"The lock file holds {source} {version}, but the revision resolved {resolved[release.source]}. "
                "Make a new revision."
            )
        if before.get(source, version) != version and not is_target(spec.upgrades, UpgradeKind.PROVIDER, source):
            raise RunnerError(
                f"{source} would move from {before[source]} to {version}, though it is not a target. "
                "Add it to the upgrade, or take that change out of the fix."
            )


def _verify_modules(spec: RunSpec, installed: Installed) -> None:
    for pin, version in installed.held:
        calls = (m for m in installed.modules if m.direct and m.key.rpartition(".")[2] == pin.name)
        if not any(_same(module.version, version) for module in calls if module.source.package == pin.source):
            raise RunnerError(
                f"{pin.file}:{pin.line}: the engine did not install {pin.source} {version}. Pin that version there."
            )
    commits = {(release.package, release.version): release.commit for release in spec.footprint.upgraded.modules}
    for module in installed.packages:
        frozen = commits.get((module.source.package, module.source.ref))
        if frozen and module.commit and module.commit != frozen:
            raise moved_tag(ModuleRelease(module.source.package, module.source.ref, frozen), module.commit)


def _effect(upgrade: Upgrade, spec: RunSpec, installed: Installed) -> _Effect:
    if upgrade.kind is UpgradeKind.INIT_UPGRADE:
        return _Effect.REACHED
    if upgrade.kind is UpgradeKind.ENGINE:
        engine = upgraded_engine(spec.environment.engine, [upgrade])
        return _Effect.REACHED if engine.version == upgrade.target else _Effect.AHEAD
    if upgrade.kind is UpgradeKind.TERRAGRUNT:
        return _terragrunt_effect(upgrade, installed.terragrunt)
    if upgrade.kind is UpgradeKind.MODULE:
        return _module_effect(upgrade, spec.footprint.upgraded.modules, installed)
    versions = [p.release.version for p in installed.providers if provider_source(p.release.source) == upgrade.source]
    for version in versions:
        if not (_same(version, upgrade.target) or is_ahead(version, upgrade)):
            raise _not_taken(upgrade, f"the lock file holds {version}. Look for a pin that was left alone.")
    if any(_same(version, upgrade.target) for version in versions):
        return _Effect.REACHED
    return _Effect.AHEAD if versions else _Effect.UNUSED


def _terragrunt_effect(upgrade: Upgrade, version: str) -> _Effect:
    if not version:
        return _Effect.UNUSED
    if _same(version, upgrade.target):
        return _Effect.REACHED
    if is_ahead(version, upgrade):
        return _Effect.AHEAD
    raise _not_taken(upgrade, f"Terragrunt {version} prepared the unit.")


def _module_effect(upgrade: Upgrade, resolved: Iterable[ModuleRelease], installed: Installed) -> _Effect:
    target = parse_tag(upgrade.target)
    if target is None:
        raise RunnerError(f"{upgrade.target!r} is not a version of {upgrade.source}. Write one such as v2.0.0.")
    target, commits = _as_resolved(target, [release for release in resolved if release.package == upgrade.source])
    effects, others = set(), []
    modules = [module for module in installed.packages if module.source.package == upgrade.source]
    for module in modules:
        ref = module.version or module.source.ref
        tag = None if is_floating(ref) and ref != upgrade.target else parse_tag(ref)
        if tag and tag.product != target.product and module.source.kind is SourceKind.GIT:
            continue
        if (tag and target.stands_for(tag)) or any(_pins(ref, commit) for commit in commits):
            effects.add(_Effect.REACHED)
        elif tag and tag.version > target.version and not upgrade.downgrade:
            effects.add(_Effect.AHEAD)
        elif tag and module.direct:
            raise _not_taken(upgrade, _explain(module, ref))
        else:
            others.append(_explain(module, ref))
    if _Effect.REACHED in effects:
        return _Effect.REACHED
    if effects:
        return _Effect.AHEAD
    if others:
        raise _not_taken(upgrade, others[0])
    return _Effect.UNUSED


def _as_resolved(target: Tag, releases: Iterable[ModuleRelease]) -> tuple[Tag, list[str]]:
    """The target with the prefix that the revision gave it, and the commits that it found there."""
    tags, commits = [], []
    for release in releases:
        tag = parse_tag(release.version)
        if tag and target.stands_for(tag):
            tags.append(tag)
            commits.append(release.commit)
    return min(tags, key=lambda tag: tag.prefix, default=target), commits


def _explain(module: InstalledModule, ref: str) -> str:
    advice = "Pin it to the target." if module.direct else "Upgrade the module that calls it."
    return f"{module.address} is at {ref or 'the default branch'}. {advice}"


def _not_taken(upgrade: Upgrade, reason: str) -> RunnerError:
    return RunnerError(f"The upgrade to {upgrade} did not take effect: {reason}")


def _pins(ref: str, commit: str) -> bool:
    return is_commit(ref) and commit.startswith(ref.lower())


def _same(one: str, other: str) -> bool:
    return Version.maybe(one) == Version.parse(other)
