"""Which changed files an environment may read. It errs toward more, since what is missed passes unplanned."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename

from runners.comparison.asides import is_aside
from runners.comparison.difference import Difference
from runners.comparison.further_reads import may_matter_to_a_program, runs_programs, widened_reads
from runners.comparison.hooks import used_by_arguments, used_by_hooks
from runners.comparison.mentions import Mentions
from runners.comparison.version_spans import Versions
from runners.errors import RunnerError
from runners.git.objects import SUBMODULE
from runners.hcl import Unreadable
from runners.inputs.unfetched import leads_to_submodule
from runners.names import LOCK_FILE
from runners.revision.file_lists import SharedFiles
from runners.revision.remote_reads import RemoteReads, remote_reads
from runners.revision.requirements import Requirements
from runners.revision.root_requirements import gather_base
from runners.source.engine_files import only_terragrunt_differs, versions_read
from runners.source.module_files import is_configuration
from runners.source.reads import Reads, may_call_remote_modules
from runners.source.terragrunt.fetching import Fetch, catalogs_read_by, fetched_unit
from runners.source.terragrunt.layout import is_unit_path
from runners.source.terragrunt.pins import unknown_parts
from runners.source.terragrunt.unit import Unit
from runners.source.tree import Tree, parent
from runners.spec import EnvironmentSpec
from runners.verdict.reach.harmless import is_terraforms_own

_WHERE_TO_FETCH = (".gitmodules", ".lfsconfig")


@dataclass(frozen=True)
class Affected:
    files: tuple[str, ...]  # the changed ones
    digest: str  # of all that it may read, on both sides
    only_versions: bool


@dataclass(frozen=True)
class _Side:
    reads: Reads | None  # None if its path leaves the repository
    remote: RemoteReads
    is_opaque: bool = False  # it is a unit whose module, includes or catalog may be any
    unit: Unit | None = None

    @property
    def may_read_more(self) -> bool:
        return self.reads is None or self.is_opaque or bool(self.reads.undetermined)


class Reader:
    def __init__(self, difference: Difference) -> None:
        self._difference, self._changes = difference, difference.changes
        self._base, self._head = difference.base.tree, difference.head.tree
        self.versions = Versions(difference)

    def affected(self, environment: EnvironmentSpec) -> Affected | None:
        if not self._changes:
            return None
        base, head = self._sides(environment)
        found = [side.reads for side in (base, head) if side.reads]
        files = {path for each in found for path in self._known(each)}
        for unit, tree in (base.unit, self._base), (head.unit, self._head):
            if unit:
                files.update(used_by_arguments(unit, self._changes), used_by_hooks(unit, tree, self._changes))
        tools = versions_read(self._base, environment), versions_read(self._head, environment)
        files.update(file for file, _, _ in tools[0] ^ tools[1] if file in self._changes)
        # The head's submodules and catalogs are not fetched, so only the base can say that nothing more is read.
        is_unknown = environment.prepare_command or base.is_opaque or environment.name in self._difference.unfetched
        if is_unknown or self._difference.spec.plan_all:
            files.update(self._changes)
        files.update(path for path in self._changes if basename(path) in base.remote.names)
        may_read_data = base.remote.is_open or any(map(runs_programs, found))
        if base.may_read_more or may_read_data:
            mentions = [Mentions(each, is_open=True) for each in found]
            within_reach = self._for_programs if may_read_data else set()
            if base.may_read_more:
                within_reach = within_reach | (self._not_just_anothers_pins - self._asides)
            rest = self._changes.keys() - files - within_reach
            files.update(within_reach, (path for path in rest if any(each.names(path) for each in mentions)))
        if not files and tools[0] == tools[1]:
            return None
        # The head's modules are not fetched yet, so nothing says which files they leave alone.
        digest = self._digest(environment, (base, head), files, may_read_data=any(map(may_call_remote_modules, found)))
        return Affected(tuple(sorted(files)), digest, all(map(self.versions.only_differ_in, files)))

    def fetched_digest(self, environment: EnvironmentSpec, affected: Affected) -> str:
        """Fetches the head's modules too, and so leaves out the files that none of them reads."""
        fetch = self._difference.fetch_for_base
        sides = [
            _side(tree, environment, fetch, _fetch_and_search(self._difference, tree, environment))
            for tree in (self._base, self._head)
        ]
        may_read_data = any(side.remote.is_open for side in sides)
        return self._digest(environment, sides, set(affected.files), may_read_data=may_read_data)

    def reads(self, environment: EnvironmentSpec) -> list[Reads]:
        return [side.reads for side in self._sides(environment) if side.reads]

    def changes_what_it_names(self, environment: EnvironmentSpec) -> bool:
        """Leaves out what it only may read."""
        return any(map(self._known, self.reads(environment)))

    def _sides(self, environment: EnvironmentSpec) -> tuple[_Side, _Side]:
        """Both with the base's remote modules. A head that calls others changes a file that is read anyway."""
        difference = self._difference
        remote = _fetch_and_search(difference, self._base, environment) if self._may_matter_remotely else RemoteReads()
        return (
            _side(self._base, environment, difference.fetch_for_base, remote),
            _side(self._head, environment, difference.fetch_for_head, remote),
        )

    def _digest(
        self, environment: EnvironmentSpec, sides: Sequence[_Side], files: set[str], *, may_read_data: bool
    ) -> str:
        found = [side.reads for side in sides if side.reads]
        own = files.union(*(each.files for each in found))
        if environment.prepare_command or any(side.may_read_more for side in sides) or any(map(runs_programs, found)):
            shared = self._all_but_configuration
        else:
            shared = self._all_data if may_read_data else SharedFiles(set(), self._row)
        tools = (sorted(versions_read(tree, environment)) for tree in (self._base, self._head))
        return hashlib.sha256(ascii([shared.digest(own), *tools]).encode()).hexdigest()

    def _known(self, found: Reads) -> set[str]:
        named = set(found.files)
        files = named.intersection(self._changes)
        files.update(path for path in self._come_or_gone if path not in named and found.covers(path))
        files.update(path for path in self._submodules if any(file.startswith(f"{path}/") for file in named))
        # One that only a remote module reads is not fetched yet, so none of its files is named.
        files.update(path for path in self._submodules if leads_to_submodule(found, path))
        if not self._base.on_disk.isdisjoint(named):
            files.update(path for path in self._changes if basename(path) in _WHERE_TO_FETCH)
        # A dependency's versions do not change where its outputs are read from.
        files -= {path for path in files & found.indirect if self.versions.only_differ_in(path)}
        if not found.of_unit:
            files -= self._only_for_terragrunt
        if (asides := files & self._asides) and not runs_programs(found):
            mentions = Mentions(found, is_open=bool(found.undetermined))
            files -= {path for path in asides if not mentions.uses(path)}
        return files

    @cached_property
    def _may_matter_remotely(self) -> bool:
        """Most requests only move pins in configuration, and are spared the fetching of every module."""
        others = (path for path in self._changes if not (is_terraforms_own(path) or path.endswith(".hcl")))
        return bool(self._difference.spec.head) and (
            any(others) or not all(map(self.versions.only_differ_in, self._changes))
        )

    @cached_property
    def _asides(self) -> set[str]:
        return {path for path in self._changes if is_aside(self._base, path) and is_aside(self._head, path)}

    @cached_property
    def _come_or_gone(self) -> list[str]:
        """A file that is on both sides is among those that a side names, if it is read."""
        base, head = self._difference.base, self._difference.head
        return [path for path in self._changes if path in self._submodules or not (base.blob(path) and head.blob(path))]

    @cached_property
    def _submodules(self) -> set[str]:
        entries = ((path, tree.entry(path)) for path in self._changes for tree in (self._base, self._head))
        return {path for path, entry in entries if entry and entry[0] == SUBMODULE}

    @cached_property
    def _only_for_terragrunt(self) -> set[str]:
        on_both = (path for path in self._changes if path not in self._come_or_gone)
        return {path for path in on_both if only_terragrunt_differs(self._base, self._head, path)}

    @cached_property
    def _for_programs(self) -> set[str]:
        return {path for path in self._changes if may_matter_to_a_program(self._head, path)}

    @cached_property
    def _not_just_anothers_pins(self) -> set[str]:
        """What a computed path may lead to: any changed file, but a root's own in which only versions move."""
        roots = self._difference.base_roots - {"."}
        return {path for path in self._changes if parent(path) not in roots or not self.versions.only_differ_in(path)}

    @cached_property
    def _all_but_configuration(self) -> SharedFiles:
        """Every file but the roots' configuration and lock files, which every other merged upgrade moves."""
        roots, paths = self._difference.base_roots - {"."}, set()
        for path in {*self._difference.base.paths(), *self._difference.head.paths()}:
            name = basename(path)
            if parent(path) not in roots or not (is_configuration(name) or name == LOCK_FILE):
                paths.add(path)
        return SharedFiles(paths, self._row)

    @cached_property
    def _all_data(self) -> SharedFiles:
        """Without includes and their kin, whose versions other merged upgrades move."""
        paths = {path for path in self._all_but_configuration.paths if may_matter_to_a_program(self._head, path)}
        return SharedFiles({path for path in paths if not path.endswith(".hcl")}, self._row)

    def _row(self, path: str) -> object:
        change = self._changes.get(path)
        moved_to = change.content if change and change.mode == SUBMODULE else None
        return ascii(path), self._difference.base.blob(path), self._difference.head.blob(path), moved_to


def _side(tree: Tree, environment: EnvironmentSpec, fetch: Fetch, remote: RemoteReads) -> _Side:
    try:
        path = tree.resolve(environment.path)
        unit = fetched_unit(tree, path, fetch) if is_unit_path(tree, path) else None
        catalogs = catalogs_read_by(tree, unit, fetch) if unit else ()
        found = widened_reads(tree, environment, catalogs, remote.paths)
    except Unreadable:
        return _Side(None, remote)
    if unit is None:
        return _Side(found, remote)
    is_opaque = bool(unit.unread or unknown_parts(unit.unit))
    return _Side(found, remote, is_opaque, unit.unit)


def _fetch_and_search(difference: Difference, tree: Tree, environment: EnvironmentSpec) -> RemoteReads:
    side = Requirements(
        environment.engine,
        environment.variables,
        upgrades=(),
        releases=difference.releases,
        packages=difference.packages,
        upgraded=False,
        use_engine=True,
    )
    try:
        root = tree.resolve(environment.path)
        gather_base(side, tree, root)
        return remote_reads(side, tree, root)
    except RunnerError:
        return RemoteReads(is_open=True)
