"""Which changed files each environment reads, and a digest of all that it reads."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cached_property
from glob import escape
from posixpath import basename, dirname
from typing import NamedTuple

import msgspec

from runners.hcl import Unreadable
from runners.inputs.checkout import Checkout
from runners.inputs.unfetched import leads_to_submodule
from runners.names import LOCK_FILE
from runners.revision.environment import Outcome
from runners.revision.file_lists import SharedFiles
from runners.revision.overridden import is_only_overridden
from runners.source.engine_files import only_terragrunt_differs, versions_read
from runners.source.module_files import is_configuration
from runners.source.patterns import ANYTHING
from runners.source.reads import reads
from runners.source.roots import find_roots
from runners.source.targets import upgraded_engine, upgraded_terragrunt
from runners.source.terragrunt.fetching import Fetch, FetchedUnit, catalogs_read_by, fetched_unit
from runners.source.terragrunt.finding import find_units
from runners.source.terragrunt.layout import is_unit_path
from runners.source.terragrunt.loading import load_unit
from runners.source.terragrunt.pins import unknown_parts
from runners.source.tree import Tree, ancestors, parent
from runners.spec import EnvironmentSpec, Footprint, RootKind, Upgrade


class _Reach(Enum):
    """Which files an environment is taken to read, besides those that its source names."""

    NO_MORE = auto()
    OUTSIDE_ROOTS = auto()  # it computes a path
    ALL_DATA = auto()  # it has a prepare command, or is a unit that runs a program


class _Read(NamedTuple):
    """What is kept of `Reads`, for each of thousands of environments."""

    files: tuple[str, ...]
    is_undetermined: bool
    indirect: frozenset[str] = frozenset()
    is_unit: bool = False
    is_opaque: bool = False  # it is a unit whose module, includes or catalog may be any
    names: tuple[str, ...] = ()  # of the files that a unit reads from a folder which only a run can tell


@dataclass(frozen=True)
class Snapshot:
    """One side's files."""

    checkout: Checkout
    fetch: Fetch
    locks: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # the blobs of lock files that have moved since

    @property
    def tree(self) -> Tree:
        return self.checkout.tree

    def blob(self, path: str) -> tuple[str, str] | None:
        return self.locks.get(path) or self.checkout.blob(path)

    def unit(self, environment: EnvironmentSpec) -> FetchedUnit | None:
        path = self.tree.resolve(environment.path)
        return fetched_unit(self.tree, path, self.fetch) if is_unit_path(self.tree, path) else None

    def reads(self, outcome: Outcome) -> list[_Read]:
        environment = outcome.environment
        with suppress(Unreadable):  # its path leaves the repository, which is its footprint's error
            unit = self.unit(environment)
            settings = *environment.var_files, *environment.backend_files
            catalogs = catalogs_read_by(self.tree, unit, self.fetch) if unit else ()
            found = reads(self.tree, environment.path, settings, catalogs)
            files, indirect = tuple(map(sys.intern, found.files)), found.indirect
            if outcome.remote_paths:
                found = reads(self.tree, environment.path, settings, catalogs, outcome.remote_paths)
                submodules = (path for path in self.checkout.submodules() if leads_to_submodule(found, path))
                # They bear on its run, but a string in someone else's module must not deliver another root's edit.
                remote = {*found.files, *submodules}.difference(files)
                files, indirect = (*files, *remote), indirect | remote
            is_undetermined = bool(found.undetermined or environment.prepare_command)
            is_opaque = bool(unit and (unit.unread or unknown_parts(unit.unit)))
            names = unit.unit.names_read if unit else ()
            return [_Read(files, is_undetermined, indirect, found.of_unit, is_opaque, names)]
        return []


@dataclass(frozen=True, kw_only=True)
class Footprints:
    base: Snapshot
    upgraded: Snapshot
    upgrades: Sequence[Upgrade]
    outcomes: Sequence[Outcome]
    changed: Set[str]
    fixed: Set[str]  # those of them that a fix changes
    groups: Sequence[Sequence[str]]  # a template, then the files generated from it
    moved: Set[str]  # the files that changed on the branch since an earlier revision
    _shared: dict[tuple[_Reach, bool], SharedFiles] = field(default_factory=dict)
    _moved_among: dict[_Reach, set[str]] = field(default_factory=dict)

    def footprint(self, outcome: Outcome, error: str) -> Footprint:
        name = outcome.environment.name
        files = self._known[name] | self._likely(outcome)
        # One that failed before it was read through may use anything, and so may a prepare command.
        may_use = (error and not outcome.fully_read) or (outcome.environment.prepare_command and self.changed)
        affected = bool(outcome.uses or files or may_use or outcome.may_use_more)
        return Footprint(
            name=name,
            affected=affected,
            files=tuple(sorted(files)),
            digest=self._digest(outcome, files, error),
            contents_digest=self._contents_digest(name),
            base=outcome.base,
            upgraded=outcome.upgraded,
            error=error,
            lost_hashes=tuple(outcome.lost_hashes) or msgspec.UNSET,
        )

    @cached_property
    def _reads(self) -> dict[str, list[_Read]]:
        return {each.environment.name: self.base.reads(each) + self.upgraded.reads(each) for each in self.outcomes}

    @cached_property
    def _known(self) -> dict[str, set[str]]:
        """The changed files that each environment is known to read.

        A changed file exists on one side at least, so one side's list has it.
        """
        known = {}
        for environment in (outcome.environment for outcome in self.outcomes):
            name, sides = environment.name, self._reads[environment.name]
            changed = ((file, side) for side in sides for file in side.files if file in self.changed)
            known[name] = {file for file, side in changed if file not in side.indirect}
            known[name] -= self._only_for_terragrunt
            if sides and sides[0].is_unit:
                known[name] -= self._overridden(environment, known[name])
            known[name].update(self._repinned[name])
        return known

    def _overridden(self, environment: EnvironmentSpec, files: set[str]) -> set[str]:
        """A unit with a ref of its own must not ship the default of its include, which later stages take."""
        with suppress(Unreadable):
            if self.fixed.isdisjoint(files) and (found := self.base.unit(environment)):
                trees = self.base.tree, self.upgraded.tree
                return {file for file in files if is_only_overridden(*trees, found.unit, file)}
        return set()

    @cached_property
    def _only_for_terragrunt(self) -> set[str]:
        """Every root reads `.tool-versions`, but only a unit runs the Terragrunt in it."""
        return {file for file in self.changed if only_terragrunt_differs(self.base.tree, self.upgraded.tree, file)}

    @cached_property
    def _repinned(self) -> dict[str, tuple[str, ...]]:
        """The changed files in which each environment's engine or Terragrunt moves."""
        found = {}
        for environment in (outcome.environment for outcome in self.outcomes):
            before, after = (versions_read(side.tree, environment) for side in (self.base, self.upgraded))
            found[environment.name] = tuple(file for file, _, _ in before ^ after if file in self.changed)
        return found

    @cached_property
    def _unread(self) -> set[str]:
        return set(self.changed).difference(*self._known.values())

    @cached_property
    def _unread_fixes(self) -> set[str]:
        return self._unread & self.fixed

    @cached_property
    def _with_each_group(self) -> list[tuple[set[str], set[str]]]:
        """A group's files, and what goes with any of them."""
        return [({first, *rest}, {first, *self._unread.intersection(rest)}) for first, *rest in self.groups]

    def _likely(self, outcome: Outcome) -> set[str]:
        """Changed files that go with what the environment reads, so that they are delivered with it."""
        name = outcome.environment.name
        known, likely = self._known[name], set()
        for members, companions in self._with_each_group:
            if not known.isdisjoint(members):
                likely |= companions
        fix_has_readers = len(self._unread_fixes) < len(self.fixed)
        touched = not known.isdisjoint(self.fixed) if fix_has_readers else bool(outcome.uses)
        if touched or any(side.is_undetermined for side in self._reads[name]):
            likely |= self._unread_fixes
        if outcome.environment.prepare_command:  # it may copy or render any of them
            likely |= self._unread
        if any(side.is_opaque for side in self._reads[name]):
            likely |= self._shared_changes
        for pattern in {escape(each).replace(ANYTHING, "*") for side in self._reads[name] for each in side.names}:
            likely.update(file for file in self._shared_changes if fnmatchcase(basename(file), pattern))
        return likely

    @cached_property
    def _shared_changes(self) -> set[str]:
        """The changed files that any unit could include or take as its module."""
        tree = self.base.tree
        units = set(find_units(tree))
        stacks = {load_unit(tree, path).stack_file for path in units}
        return {file for file in self._outside_roots & self.changed if parent(file) not in units and file not in stacks}

    def touched(self, environment: EnvironmentSpec) -> list[str]:
        """Those of the moved files that the environment reads, or that are gone from a folder which it reads."""
        if not self.moved:
            return []
        reach = self._reach(environment)
        if reach not in self._moved_among:
            self._moved_among[reach] = self._moved_of(self._files(reach).paths)
        paths = self._named(environment) | {file for file, _, _ in versions_read(self.base.tree, environment)}
        return sorted(self._moved_of(paths) | self._moved_among[reach])

    def _moved_of(self, paths: set[str]) -> set[str]:
        found = {path for path in paths if path in self.moved}
        if self._deleted:
            found.update(path for folder in set(map(dirname, paths)) for path in self._deleted.get(folder, ()))
        return found

    @cached_property
    def _deleted(self) -> dict[str, list[str]]:
        """By folder."""
        deleted = defaultdict(list)
        for path in self.moved:
            if not self.base.blob(path):
                deleted[dirname(path)].append(path)
        return deleted

    def _named(self, environment: EnvironmentSpec) -> set[str]:
        return {path for side in self._reads[environment.name] for path in side.files}

    def _reach(self, environment: EnvironmentSpec) -> _Reach:
        if environment.prepare_command:
            return _Reach.ALL_DATA
        undetermined = [side for side in self._reads[environment.name] if side.is_undetermined]
        if any(side.is_unit for side in undetermined):
            return _Reach.ALL_DATA
        return _Reach.OUTSIDE_ROOTS if undetermined else _Reach.NO_MORE

    def _digest(self, outcome: Outcome, files: set[str], error: str) -> str:
        environment = outcome.environment
        # The engine is among the facts, so an edit to the rest of a workflow leaves a run standing.
        only_for_engine = {file for file in self._repinned[environment.name] if file not in self.fixed}
        facts: tuple[object, ...] = (
            (outcome.base, outcome.upgraded, sorted(map(str, outcome.uses)), ascii(error)),
            (environment.engine, upgraded_engine(environment.engine, self.upgrades)),
        )
        if not environment.engine_origin.is_settled and (ranges := versions_read(self.base.tree, environment)):
            facts += (ascii(sorted(ranges)),)  # a run chooses its engine by them
        if environment.kind is RootKind.TERRAGRUNT:
            in_use = environment.terragrunt_version or ascii(sorted(versions_read(self.base.tree, environment)))
            facts += (in_use, upgraded_terragrunt(environment.terragrunt_version, self.upgrades))
        reach = self._reach(environment)
        if reach is _Reach.ALL_DATA and any(side.is_unit for side in self._reads[environment.name]):
            facts, reach = (*facts, self._all_data_upgraded), _Reach.NO_MORE
        # One JSON list, of the files and then the other facts. Stored digests depend on that form.
        own, rest = (files - only_for_engine) | self._named(environment), msgspec.json.encode(facts)[1:]
        return self._files(reach).digest(own, b"[", b"," + rest)

    @cached_property
    def _all_data_upgraded(self) -> str:
        """A digest of what a unit's programs may read, which a merge of the patch leaves the same.

        The other units are among it. With their base side, each stage's merge would undo the later ones.
        """
        return self._files(_Reach.ALL_DATA, upgraded_only=True).digest(())

    def _contents_digest(self, name: str) -> str:
        upgraded = self._reads[name][-1:]
        reach = _Reach.OUTSIDE_ROOTS if any(side.is_undetermined for side in upgraded) else _Reach.NO_MORE
        return self._files(reach, upgraded_only=True).digest(path for side in upgraded for path in side.files)

    def _files(self, reach: _Reach, *, upgraded_only: bool = False) -> SharedFiles:
        if (reach, upgraded_only) not in self._shared:
            paths = set() if reach is _Reach.NO_MORE else self._outside_roots
            if reach is _Reach.ALL_DATA:
                paths = paths | self._data_in_roots
            row = self._upgraded_row if upgraded_only else self._row
            self._shared[reach, upgraded_only] = SharedFiles(paths, row)
        return self._shared[reach, upgraded_only]

    def _row(self, path: str) -> object:
        return ascii(path), self.base.blob(path), self.upgraded.blob(path)

    def _upgraded_row(self, path: str) -> object:
        blob = self.upgraded.blob(path)
        return (ascii(path), blob) if blob else None

    def _every_path(self) -> set[str]:
        return {*self.base.checkout.paths(), *self.upgraded.checkout.paths()}

    @cached_property
    def _outside_roots(self) -> set[str]:
        """What an environment is taken to read if it computes a path: every file that is no root's own."""
        roots = set(find_roots(self.base.tree)) - {"."}
        return {path for path in self._every_path() if roots.isdisjoint(ancestors(path))}

    @cached_property
    def _data_in_roots(self) -> set[str]:
        """The roots' other files. With their configuration and locks, each stage's merge would undo the later ones."""
        names = {path: path.rpartition("/")[2] for path in self._every_path()}
        return {path for path, name in names.items() if not is_configuration(name) and name != LOCK_FILE}
