"""What a revision does to one environment: its releases, its lock file, and what stands in its way."""

from contextlib import suppress
from dataclasses import dataclass, field

from runners.edits.scope import is_concerned, matches
from runners.errors import RunnerError, TransientError
from runners.hcl import Unreadable
from runners.names import LOCK_FILE
from runners.revision.conflicts import against_engine
from runners.revision.lock_files import foreseen_moves, moved_releases, updated_lock
from runners.revision.lock_platforms import model_for
from runners.revision.module_targets import module_targets
from runners.revision.packages import Packages
from runners.revision.providers import ProviderChoice
from runners.revision.releases import BadTarget, Releases
from runners.revision.remote_reads import remote_reads
from runners.revision.requirements import Requirements
from runners.revision.root_requirements import gather_base, gather_plain, gather_unit
from runners.source.modules import Pin, load
from runners.source.paths import NamedPath
from runners.source.pins import require_pipelines_engine, root_pins
from runners.source.refs import Tag
from runners.source.targets import upgraded_engine
from runners.source.terragrunt.fetching import FetchedUnit, fetched_unit
from runners.source.terragrunt.layout import is_unit_path
from runners.source.terragrunt.pin_places import is_in_catalog
from runners.source.terragrunt.pins import unit_modules
from runners.source.tree import Tree, join, parent
from runners.spec import (
    Conflict,
    Engine,
    EngineOrigin,
    EnvironmentSpec,
    LockMove,
    ProviderRelease,
    Resolution,
    RootKind,
    Upgrade,
    UpgradeKind,
)
from runners.words import listed

_EVERYWHERE = (UpgradeKind.ENGINE, UpgradeKind.INIT_UPGRADE)


@dataclass
class Outcome:
    environment: EnvironmentSpec
    uses: set[Upgrade] = field(default_factory=set)
    fully_read: bool = False  # if not, it may use more
    may_use_more: bool = False  # it is a unit of which a part is known only in a run
    unit_pins: list[Pin] = field(default_factory=list)  # of its modules, with those that only a catalog leads to
    remote_paths: frozenset[NamedPath] = frozenset()  # those that its remote modules name, on either side
    base: Resolution = field(default_factory=Resolution)
    upgraded: Resolution = field(default_factory=Resolution)
    conflicts: list[Conflict] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lost_hashes: list[str] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)
    error: RunnerError | None = None

    @property
    def is_transient(self) -> bool:
        return isinstance(self.error, TransientError) or isinstance(self.error and self.error.__cause__, TransientError)


@dataclass(frozen=True, kw_only=True)
class Reviser:
    base: Tree
    edited: Tree  # with the fixes and the edited pins
    upgrades: tuple[Upgrade, ...]
    targets: dict[Upgrade, Tag]
    edit_conflicts: dict[str, list[Conflict]]  # by file
    unfetched: dict[str, RunnerError]  # by environment, why it lacks a submodule or an LFS file
    releases: Releases
    packages: Packages
    use_engine: bool  # False for a preview, which resolves no provider and writes no lock file
    read_registries: bool = False  # a preview, too, has the engine fetch registry modules
    locks: dict[str, bytes] = field(default_factory=dict)  # new content by path
    lock_moves: list[LockMove] = field(default_factory=list)  # what a preview has in their place

    def glance(self, environment: EnvironmentSpec) -> Outcome:
        """What the environment uses, judged from the repository's own files alone."""
        outcome = Outcome(environment, {u for u in self.upgrades if u.kind in _EVERYWHERE})
        if environment.kind is RootKind.TERRAGRUNT:
            outcome.uses.update(upgrade for upgrade in self.upgrades if upgrade.kind is UpgradeKind.TERRAGRUNT)
        with suppress(Unreadable):
            found = root_pins(self.edited, environment.path)
            self._note_uses(outcome, list(found.pins))
            path = self.edited.resolve(environment.path)
            if is_unit_path(self.edited, path):
                self._glance_at_unit(outcome, fetched_unit(self.edited, path, self.packages.git.fetch))
                return outcome
            exists = bool(load(self.edited, path).files)
            outcome.fully_read = exists and not found.problems and not any(pin.module for pin in found.pins)
        return outcome

    def _glance_at_unit(self, outcome: Outcome, fetched: FetchedUnit) -> None:
        modules = unit_modules(self.edited, fetched.unit)
        pins = [pin for module in modules for pin in (*module.pins, *module.implied)]
        self._note_uses(outcome, pins)
        outcome.unit_pins = [pin for pin in pins if pin.module and not is_in_catalog(pin)]
        has_unknown_module = any(pin.module and pin.obstacle for pin in modules[0].pins)
        outcome.may_use_more = bool(has_unknown_module or modules[0].computed or fetched.unit.errors or fetched.unread)

    def revise(self, environment: EnvironmentSpec) -> Outcome:
        outcome = self.glance(environment)
        try:
            self._revise(outcome)
        except BadTarget:
            raise
        except RunnerError as error:
            outcome.error = error
        return outcome

    def _revise(self, outcome: Outcome) -> None:
        environment = outcome.environment
        if environment.name in self.unfetched and (outcome.uses or not outcome.fully_read):
            raise self.unfetched[environment.name]
        engine = upgraded_engine(environment.engine, self.upgrades)
        base, upgraded = self._side(environment, upgraded=False), self._side(environment, upgraded=True)
        path = self.edited.resolve(environment.path)
        is_unit = is_unit_path(self.edited, path)
        _require_settings_of_its_kind(environment, is_unit=is_unit)
        root = gather_unit(upgraded, self.edited, path) if is_unit else gather_plain(upgraded, self.edited, environment)
        self._note_uses(outcome, [requirement.pin for requirement in upgraded.found])
        outcome.fully_read, outcome.unread = upgraded.complete, upgraded.unread
        targets = set(module_targets(upgraded, self.targets))
        base_lock = []
        with suppress(Unreadable):  # a fix may be what mends the base
            base_lock = gather_base(base, self.base, path)
        outcome.remote_paths = (remote_reads(base, self.base, path) | remote_reads(upgraded, self.edited, path)).paths
        choice = ProviderChoice(base, upgraded, base_lock, root.lock())
        blocking = [conflict for file in sorted(root.files) for conflict in self.edit_conflicts.get(file, ())]
        blocking = blocking or list(choice.conflicts())
        # The engine judges `required_version` for itself, so such a conflict does not stop the plan.
        is_known = environment.engine_origin is not EngineOrigin.UNKNOWN or engine != environment.engine
        outcome.conflicts = [*blocking, *(against_engine(upgraded) if is_known else ())]
        outcome.notes += (f"{environment.name}: {note}" for note in choice.notes())
        if blocking:
            raise RunnerError("\n".join(f"{each.file}:{each.line}: {each.message}" for each in blocking))
        self._require_pipelines_engine(environment, engine)
        terragrunt = root_pins(self.edited, environment.path).terragrunt
        if terragrunt and (refusal := terragrunt.refusal(environment, self.upgrades)):
            raise RunnerError(refusal)
        if upgraded.failures:
            raise upgraded.failures[0]
        if root.fetched_by and any(foreseen_moves(path, choice, self.upgrades)):
            raise RunnerError(
                f"{path} takes its lock file from {root.fetched_by}, where Lockstep cannot change it. "
                "Commit a lock file beside the unit's terragrunt.hcl."
            )
        if self.use_engine:
            releases = tuple(choice.upgraded_releases())
            outcome.base = Resolution(tuple(choice.base_releases()), tuple(sorted(base.ranges, key=str)))
            outcome.upgraded = Resolution(releases, tuple(sorted(upgraded.ranges | targets, key=str)))
            self._update_lock(outcome, root.lock_folder, choice, releases)
        else:
            lock_file = self.edited.resolve(join(root.lock_folder, LOCK_FILE))
            self.lock_moves.extend(foreseen_moves(lock_file, choice, self.upgrades))

    def _require_pipelines_engine(self, environment: EnvironmentSpec, engine: Engine) -> None:
        backend = load(self.edited, self.edited.resolve(environment.path), engine.name).backend
        if backend and backend.is_service:  # only a run can tell whether the service names the engine
            return
        require_pipelines_engine(self.edited, environment, engine)

    def _side(self, environment: EnvironmentSpec, *, upgraded: bool) -> Requirements:
        engine = upgraded_engine(environment.engine, self.upgrades if upgraded else ())
        use_engine = self.use_engine or self.read_registries
        return Requirements(
            engine, environment.variables, self.upgrades, self.releases, self.packages, upgraded, use_engine
        )

    def _note_uses(self, outcome: Outcome, pins: list[Pin]) -> None:
        for upgrade in self.upgrades:
            target = self.targets.get(upgrade)
            if any(is_concerned(pin, upgrade, target) if target else matches(pin, upgrade) for pin in pins):
                outcome.uses.add(upgrade)

    def _update_lock(
        self, outcome: Outcome, root: str, choice: ProviderChoice, releases: tuple[ProviderRelease, ...]
    ) -> None:
        link = join(root, LOCK_FILE)
        path = self.edited.resolve(link)
        if not self.edited.is_file(path):
            return
        before = self.locks.get(path, self.edited.read(path))
        moved = moved_releases(choice, releases)
        shared = parent(path) != self.edited.resolve(outcome.environment.path) or path != link
        if (after := updated_lock(before, choice, moved, shared=shared)) != before:
            self.locks[path] = after
        # A fix may bring blocks of its own, so the base says what must be kept.
        fixed = {entry.release for entry in choice.lock} - {entry.release for entry in choice.base_lock}
        kept = choice.needed.keys() - {release.source for release in moved}
        for release in (*moved, *sorted((each for each in fixed if each.source in kept), key=str)):
            model = model_for(release.source, choice.base_lock or choice.lock)
            if model and (lost := self.releases.losses(model, release, choice.upgraded.commands)):
                outcome.lost_hashes.append(f"{release.source} {release.version} in {path} would lack {listed(lost)}.")
        outcome.notes += outcome.lost_hashes


def _require_settings_of_its_kind(environment: EnvironmentSpec, *, is_unit: bool) -> None:
    if is_unit != (environment.kind is RootKind.TERRAGRUNT):
        raise RunnerError(
            f"{environment.path} is {'a' if is_unit else 'no'} Terragrunt unit here, which is not what the last scan "
            "found. Scan again. If a fix changes that, merge the fix first."
        )
    if is_unit and (environment.var_files or environment.backend_files or environment.backend_values):
        raise RunnerError(
            f"{environment.path} is a Terragrunt unit, which takes its inputs and its backend from its own files. "
            "Take the var files and the backend settings out of the environment's settings."
        )
