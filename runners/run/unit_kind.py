"""The root kind of a Terragrunt unit. Terragrunt prepares a folder, and from there on it is a plain root."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from msgspec import structs

from runners import git
from runners.engine.commands import RootInputs
from runners.engine.modules import InstalledModule
from runners.engine.terragrunt_install import Terragrunt, find_terragrunt
from runners.errors import RunnerError
from runners.git import module_cache
from runners.host.wall import real
from runners.run import unit_gaps
from runners.run.checkouts import Side
from runners.run.root_kind import Kind, RunContext
from runners.run.working_copy import WorkingCopy, working_copy
from runners.source.addresses import OWN_REPOSITORY, SourceKind, module_source, reachable_url
from runners.source.pins import root_pins
from runners.source.targets import upgraded_terragrunt
from runners.source.terragrunt.loading import load_file, load_unit
from runners.source.terragrunt.pins import source_pins, stack_pins
from runners.source.terragrunt.unit import UNIT_FILES, Unit
from runners.source.terragrunt.working_folder import lock_folder
from runners.source.tree import Tree
from runners.spec import Engine, Resolution, Upgrade, UpgradeKind
from runners.terragrunt.dependencies import Dependencies
from runners.terragrunt.plain_inputs import PlainInputs
from runners.terragrunt.preparation import Preparation, Prepared
from runners.terragrunt.program import Program
from runners.words import listed


class UnitKind(Kind):
    def __init__(self, run: RunContext) -> None:
        super().__init__(run)
        self._failures: dict[Side, RunnerError] = {}

    @cached_property
    def _dependencies(self) -> Dependencies:
        return Dependencies(self.run.checkouts.environment, self.run.host, self.run.scrubber)

    def prepare(self, side: Side, engine: Engine, resolution: Resolution) -> WorkingCopy:
        if side in self._failures:  # its checkout is no longer what the commit holds
            raise self._failures[side]
        try:
            return self._prepare(side, engine, resolution)
        except RunnerError as error:
            self._failures[side] = error
            raise

    def _prepare(self, side: Side, engine: Engine, resolution: Resolution) -> WorkingCopy:
        run, environment = self.run, self.run.spec.environment
        tree = run.checkouts.tree(side)
        unit = tree.resolve(environment.path)
        terragrunt = self._terragrunt(side, tree, unit)
        as_read = load_unit(tree, unit)
        locked_in = lock_folder(tree, as_read)
        stack_file = environment.stack_file and tree.resolve(environment.stack_file)
        with run.checkouts.moved(tree.root) as moved:
            place = real(moved)
            program = Program(terragrunt, run.commands(engine), place, run.spec.remote, environment.workspace.strip())
            preparation = Preparation(program, run.spec, self._dependencies, run.scrubber)
            prepared = preparation.prepare(place / unit, place / stack_file if stack_file else None)
            fetched = self._fetched(prepared, place, resolution)
        if side is Side.UPGRADED:
            _require_targets(run.spec.upgrades, as_read, fetched)
        path = str(prepared.root.relative_to(place))
        workspace = prepared.workspace or environment.workspace
        plain = structs.replace(environment, path=path, workspace=workspace, backend_files=())
        copy = working_copy(Tree(tree.root), plain, engine, resolution)
        inputs = PlainInputs(prepared, place, tree.root, engine.name, run.scrubber)
        to_unit = os.path.relpath(unit, path)
        own_files = (posixpath.join(to_unit, name) for name in environment.backend_files)
        calls = {(module.source.package, "", module.version or module.source.ref) for module in fetched}
        if as_read.unfetched:  # its stack has generated its files by now
            as_read = load_file(copy.tree, posixpath.join(unit, UNIT_FILES[0]))
        outputs, changed = self._dependencies.names, {change.path for change in run.spec.changes}
        notes = _notes(prepared, "" if environment.terragrunt_version else terragrunt.version)
        return replace(
            copy,
            backend_files=(*inputs.backend_files(), *own_files, *copy.backend_files),
            inputs=RootInputs(prepared.env, tuple(inputs.var_files()), to_unit),
            notes=(*copy.notes, *notes, *unit_gaps.notes(tree, outputs, changed, run.spec.subject)),
            hazards=tuple(unit_gaps.hazards(copy.tree, as_read, outputs)),
            lock_folder=locked_in,
            # Planned in place, its own folder holds the files that were generated, which no patch shows.
            package=str(prepared.package.relative_to(place)) if prepared.package else path,
            fetched=fetched,
            is_remote=prepared.is_remote,
            terragrunt=terragrunt.version,
            dependencies=tuple(sorted(outputs)),
            versions=copy.versions | calls | {("terragrunt", terragrunt.version)},
            packages=copy.packages | {module.source.package for module in fetched},
        )

    def _terragrunt(self, side: Side, tree: Tree, unit: str) -> Terragrunt:
        spec, host = self.run.spec, self.run.host
        version = spec.environment.terragrunt_version
        if side is Side.UPGRADED:
            version = upgraded_terragrunt(version, spec.upgrades)
        if not version and (ranges := root_pins(tree, unit).terragrunt):
            return find_terragrunt(version, host, ranges.admits)
        return find_terragrunt(version, host)

    def _fetched(self, prepared: Prepared, place: Path, resolution: Resolution) -> tuple[InstalledModule, ...]:
        """The remote packages that Terragrunt says it fetched, each with the commit that it got."""
        modules = []
        for text in prepared.source, *prepared.catalogs:
            self.run.scrubber.add_urls(text)
            if text.startswith("/") and not real(Path(text)).is_relative_to(place):
                raise RunnerError(f"The unit's source {text} is outside the repository. Use a git source for it.")
        if prepared.package and prepared.is_remote:
            module = _module(prepared.source, place, "The unit's module")
            if module.source.kind is SourceKind.GIT:
                commit = module_cache.read_clone(prepared.package / ".git", "rev-parse", "HEAD", host=self.run.host)
                module = replace(module, commit=commit)
            modules.append(module)
        for text in prepared.catalogs:
            module = _module(text, place, "The stack's source")
            if module.source.kind in (SourceKind.GIT, SourceKind.REGISTRY):
                modules.append(replace(module, commit=self._tagged(module, resolution)))
        return tuple(modules)

    def _tagged(self, module: InstalledModule, resolution: Resolution) -> str:
        """A stack keeps no clone. So where the revision has frozen its tag, the remote is asked again."""
        source = module.source
        frozen = {(release.package, release.version) for release in resolution.modules if release.commit}
        if (source.package, source.ref) not in frozen:
            return ""
        remote = self.run.spec.remote
        return git.remote_tags(reachable_url(source.clone_url, remote.url), self.run.host, remote).get(source.ref, "")


def _require_targets(upgrades: Iterable[Upgrade], unit: Unit, fetched: Iterable[InstalledModule]) -> None:
    """A source that a variable chooses may lead here to another package than it does in the team's pipeline."""
    passed_over = {pin.source for pin in (*source_pins(unit), *stack_pins(unit))}
    passed_over -= {module.source.package for module in fetched}
    for upgrade in upgrades:
        if upgrade.kind is UpgradeKind.MODULE and upgrade.source in passed_over:
            raise RunnerError(
                f"The upgrade to {upgrade} was not tested: the unit's source may name that package, but Terragrunt "
                "chose another. Give the environment the variables that your pipeline has, or leave it out."
            )


def _module(text: str, place: Path, title: str) -> InstalledModule:
    text = re.sub(rf"^git::(file://)?{re.escape(str(place))}(/\.git)?/?(?=//|\?|$)", f"git::{OWN_REPOSITORY}", text)
    source = module_source(text)
    version = unquote(text[slice(*source.ref_span)]) if source.kind is SourceKind.REGISTRY else ""
    return InstalledModule("", source, version, ".", direct=True, title=title)


def _notes(prepared: Prepared, unnamed_version: str) -> Iterator[str]:
    if prepared.dropped:
        yield (
            f"Planned without {listed(prepared.dropped, 10)}, which Terragrunt would have used. Lockstep always plans "
            "the whole state, refreshed, with the providers that the revision locks."
        )
    if unnamed_version:
        yield f"No file names Terragrunt's release, so {unnamed_version} prepared the unit."
