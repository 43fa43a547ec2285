"""The upgrades that a head's own bytes amount to in one environment."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from runners import git
from runners.comparison.difference import Difference
from runners.comparison.moves import Move, locked_versions, moved_locks, moved_pins
from runners.errors import RunnerError, TransientError
from runners.hcl import Unreadable
from runners.source import lockfile
from runners.source.addresses import ModuleSource, SourceKind, provider_source, reachable_url
from runners.source.constraints import Dialect, exact_version
from runners.source.pins import RootPins
from runners.source.refs import is_commit, parse_tag
from runners.source.targets import newest_admitted
from runners.source.tree import Tree
from runners.spec import TERRAGRUNT, EnvironmentSpec, ModuleRelease, Remote, Resolution, Upgrade, UpgradeKind


@dataclass(frozen=True)
class Implied:
    difference: Difference
    environment: EnvironmentSpec
    before: RootPins
    after: RootPins
    # The pins where the head left the base, and at the head itself, if the base has moved since.
    own: tuple[RootPins, RootPins] | None

    @cached_property
    def tools(self) -> tuple[Upgrade, ...]:
        """The engine and Terragrunt, where the head's files name another release than they did."""
        found, engine, sides = [], self.after.engine, [(self.before, self.after), *filter(None, [self.own])]
        if engine and any(old.engine != new.engine == engine for old, new in sides):
            in_use = self.environment.engine
            is_lower = in_use.name == engine.name and _is_lower(engine.version, [in_use.version])
            found.append(Upgrade(UpgradeKind.ENGINE, engine.name, engine.version, is_lower))
        version = _terragrunt(self.after)
        if version and any(_terragrunt(old) != _terragrunt(new) == version for old, new in sides):
            is_lower = _is_lower(version, [self.environment.terragrunt_version])
            found.append(Upgrade(UpgradeKind.TERRAGRUNT, TERRAGRUNT, version, is_lower))
        return tuple(found)

    def upgrades(self, base: Resolution, head: Resolution) -> tuple[Upgrade, ...]:
        """`base` and `head` are what each side resolves to where no committed file says."""
        modules = (self._module(move, head) for move in self._moves if move.pin.module)
        return tuple(dict.fromkeys([*self.tools, *self._providers(base, head), *filter(None, modules)]))

    def git_releases(self) -> Iterator[ModuleRelease]:
        """The commit of each tag and branch that a pin moves to. A run is held to it."""
        difference = self.difference
        for module in (move.pin.module for move in self._moves):
            if module and module.kind is SourceKind.GIT and not is_commit(module.ref):
                url = reachable_url(module.clone_url, difference.spec.remote.url)
                commit = difference.releases.tags(module.clone_url).get(module.ref)
                commit = commit or git.resolve_ref(Remote(url=url), module.ref, difference.host, difference.spec.remote)
                yield ModuleRelease(module.package, module.ref, commit)

    def left_behind(self) -> Iterator[str]:
        """A sentence for each provider whose pin moves while its block in the lock file stays."""
        base, head = self.difference.base.tree, self.difference.head.tree
        for move in moved_pins(self.before, self.after):
            pin = move.pin
            is_locked = pin.kind is UpgradeKind.PROVIDER and pin.locked
            if is_locked and _block(base, self.before, pin.source) == _block(head, self.after, pin.source):
                yield (
                    f"{pin.file}:{pin.line} moves {pin.source} to {pin.constraint or 'any version'}, but the lock file "
                    f"was left behind: {self.after.lock_file} still holds {pin.locked}."
                )

    @cached_property
    def _moves(self) -> list[Move]:
        """With those that the base has made too: it may not have been applied since, so it proves nothing of them."""
        moves = list(moved_pins(self.before, self.after))
        in_force = {(pin.source, pin.constraint) for pin in self.after.pins}
        for move in moved_pins(*self.own) if self.own else ():
            if (move.pin.source, move.pin.constraint) in in_force:
                moves.append(move)
        return moves

    def _providers(self, base: Resolution, head: Resolution) -> Iterator[Upgrade]:
        was_locked, is_locked = locked_versions(self.before), locked_versions(self.after)
        old, new = _providers_in(base) | was_locked, _providers_in(head) | is_locked
        repinned = {move.pin.source for move in self._moves if move.pin.kind is UpgradeKind.PROVIDER}
        relocked = {move.source for move in moved_locks(*self.own)} if self.own else set()
        for source in sorted(old.keys() & new.keys()):
            # With no lock, both sides may resolve to one release, though another was applied.
            may_have_moved = source in (repinned - was_locked.keys()) | (was_locked.keys() ^ is_locked.keys())
            if old[source] != new[source] or may_have_moved or source in relocked:
                is_lower = _is_lower(new[source], [was_locked.get(source, "")])
                yield Upgrade(UpgradeKind.PROVIDER, source, new[source], is_lower)

    def _module(self, move: Move, head: Resolution) -> Upgrade | None:
        pin = move.pin
        assert pin.module
        if pin.computed:
            return None
        if pin.module.kind is SourceKind.GIT:
            target = self._release_at(pin.module, pin.module.ref) or "HEAD"
            earlier = [self._release_at(pin.module, ref) for ref in move.old]
            return Upgrade(UpgradeKind.MODULE, pin.source, target, _is_lower(target, earlier))
        resolved = [release.version for release in head.modules if release.package == pin.source]
        version = exact_version(pin.constraint, Dialect.MODULE)
        version = version or newest_admitted(resolved, [pin.constraint], Dialect.MODULE)
        earlier = [exact_version(constraint, Dialect.MODULE) or "" for constraint in move.old]
        return Upgrade(UpgradeKind.MODULE, pin.source, version, _is_lower(version, earlier)) if version else None

    def _release_at(self, module: ModuleSource, ref: str) -> str:
        """The ref, or for a commit, the version tag that it has."""
        if not is_commit(ref) or any(each.commit == ref for each in self.difference.spec.modules):
            return ref
        try:
            tags = self.difference.releases.tags(module.clone_url)
        except TransientError:
            raise
        except RunnerError:  # fetching the module says why
            return ref
        found = [tag for name in tags if tags[name].startswith(ref.lower()) and (tag := parse_tag(name))]
        # `v2` and `v2.1.0` may name one commit.
        return str(max(found, key=lambda tag: (len(tag.version.parts), tag.version, str(tag)), default=ref))


def _block(tree: Tree, pins: RootPins, source: str) -> tuple[str, str] | None:
    """The provider's version and constraints in the lock file."""
    with suppress(Unreadable):
        if pins.lock_file and (locked := lockfile.find(lockfile.read(tree, pins.lock_file), source)):
            return locked.release.version, locked.constraints
    return None


def _providers_in(resolution: Resolution) -> dict[str, str]:
    return {provider_source(release.source): release.version for release in resolution.providers}


def _terragrunt(pins: RootPins) -> str:
    return pins.terragrunt.version if pins.terragrunt else ""


def _is_lower(target: str, earlier: Sequence[str]) -> bool:
    tag = parse_tag(target)
    others = filter(None, map(parse_tag, earlier))
    return tag is not None and any(other.product == tag.product and other.version > tag.version for other in others)
