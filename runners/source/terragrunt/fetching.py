"""Reading a stack's unit through the remote catalogs that define it."""

from collections.abc import Callable
from dataclasses import dataclass

from runners.errors import RunnerError
from runners.source.addresses import ModuleSource, SourceKind
from runners.source.patterns import ANYTHING
from runners.source.terragrunt.loading import load_unit
from runners.source.terragrunt.pins import source_pin
from runners.source.terragrunt.stacks import load_stack
from runners.source.terragrunt.unit import Catalog, Unit
from runners.source.terragrunt.working_folder import Folder
from runners.source.tree import Problem, ProblemKind, Tree

Fetch = Callable[[ModuleSource], Tree]  # gives a git package at its ref, or raises RunnerError

_MOST_CATALOGS = 16  # a stack may name itself


@dataclass(frozen=True)
class FetchedUnit:
    unit: Unit
    catalogs: tuple[Catalog, ...] = ()
    failure: RunnerError | None = None  # of a fetch

    def folder(self, tree: Tree) -> Folder | None:
        """Where its terragrunt.hcl comes from, with the files beside it."""
        unit = self.unit
        if not unit.stack_file:
            return Folder(tree, unit.path)
        copy = load_stack(tree, unit.stack_file, self.catalogs).copies.get(unit.path)
        return Folder(copy.tree, copy.folder) if copy and copy.tree else None

    @property
    def unread(self) -> Problem | None:
        """Why the unit's own configuration is not known, if so."""
        if not self.unit.unfetched:
            return None
        piece = self.unit.unfetched[0].pieces[0]
        reason = str(self.failure or "Only a git source that is written out is fetched.")
        message = f"This source was not fetched, so the pins in its unit's `values` and includes are not read. {reason}"
        return Problem(piece.source.name, piece.line, message, ProblemKind.UNREAD_PIN)


def fetched_unit(tree: Tree, path: str, fetch: Fetch) -> FetchedUnit:
    catalogs: tuple[Catalog, ...] = ()
    unit = load_unit(tree, path)
    while unit.unfetched and len(catalogs) < _MOST_CATALOGS:
        written = unit.unfetched[0]
        pin = source_pin(unit, written)
        source = pin.module if pin and not pin.computed else None
        if source is None or source.kind is not SourceKind.GIT or source.subfolder == ANYTHING:
            break
        try:
            catalogs += (Catalog(written.text, fetch(source), source.subfolder or "."),)
        except RunnerError as error:
            return FetchedUnit(unit, catalogs, error)
        unit = load_unit(tree, path, unit.stack_file, catalogs)
    return FetchedUnit(unit, catalogs)


def fetched_units(tree: Tree, path: str, fetch: Fetch) -> list[FetchedUnit]:
    """The unit at the path. Where that is a stack from a catalog, each of its units."""
    found = fetched_unit(tree, path, fetch)
    if not found.catalogs:
        return [found]
    entries = load_stack(tree, found.unit.stack_file, found.catalogs).entries
    inner = [each for each in entries if each.startswith(f"{path}/")]
    return [unit for each in inner for unit in fetched_units(tree, each, fetch)] or [found]


def catalogs_read_by(tree: Tree, reader: FetchedUnit, fetch: Fetch) -> tuple[Catalog, ...]:
    """Its own, and those of the units whose outputs lead to it."""
    found = {reader.unit.path: reader}
    pending = [reader]
    for each in pending:
        for path in (dependency.path for dependency in each.unit.dependencies):
            if path and path not in found:
                found[path] = fetched_unit(tree, path, fetch)
                pending.append(found[path])
    return tuple(dict.fromkeys(catalog for each in pending for catalog in each.catalogs))


def fetch_nothing(source: ModuleSource) -> Tree:
    raise RunnerError("Catalogs are not fetched here.")
