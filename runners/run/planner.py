"""Plan one environment's upgraded side and base side in scratch."""

import json
import zipfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from runners.engine.diagnostics import Diagnostic, EngineError
from runners.engine.environment import engine_environment, secrets_in, withheld_hint, without_credentials
from runners.errors import RunnerError
from runners.hcp.hosted import HostedWorkspace
from runners.host import Host
from runners.host.scratch import scratch_folder
from runners.masking import Scrubber, learn_spec
from runners.plans.plan import Plan, read_plan
from runners.plans.plan_file import LeftToShow, empty
from runners.plans.state import read_planned_state
from runners.run import verification, workspaces
from runners.run.checkouts import Checkouts, Coverage, Side
from runners.run.hosting import Hosting
from runners.run.own_engine import OwnEngine, own_engine
from runners.run.plan_reader import read_plan_file
from runners.run.root_kind import RunContext
from runners.run.sides import Engines, Sides
from runners.run.unpinned import Floating, Unpinned, find_floating, find_unpinned
from runners.run.working_copy import WorkingCopy
from runners.source.addresses import provider_source
from runners.source.targets import upgraded_engine
from runners.source.tree import Tree
from runners.spec import RunSpec, UpgradeKind, WholePatch
from runners.verdict import secrets
from runners.verdict.reach.configuration import SideOnDisk

_SMALL_STATE = 1 << 20  # bytes, or a few hundred resources. Most of such a plan's memory is its providers' own


@dataclass(frozen=True)
class Planned:
    side: Side
    plan_file: Path
    exit_code: int  # 0 for no changes, or 2
    diagnostics: tuple[Diagnostic, ...]  # warnings; an error raises EngineError

    @property
    def is_encrypted(self) -> bool:
        """Only `show` can then read it."""
        return not zipfile.is_zipfile(self.plan_file)


class Planner:
    """A context manager. Each side is checked out and initialised when first needed; all is removed at the end.

    Any method may raise RunnerError: EngineError if the engine failed, TransientError if the network did.
    """

    def __init__(
        self,
        spec: RunSpec,
        host: Host,
        scrubber: Scrubber,
        coverage: Coverage = Coverage.WHOLE,
        patch: WholePatch | None = None,
        wanted: frozenset[str] = frozenset(),
    ) -> None:
        self._spec, self._host, self._scrubber = spec, host, scrubber
        self._coverage, self._patch, self._wanted = coverage, patch, wanted
        self._stack = ExitStack()
        self._plans = 0
        self.subject = spec.subject
        self._is_small = False
        self.engines = Engines(spec.environment.engine, upgraded_engine(spec.environment.engine, spec.upgrades))

    def __enter__(self) -> Self:
        learn_spec(self._scrubber, self._spec)
        for secret in secrets_in(dict(self._spec.environment.backend_values)):
            self._scrubber.add(secret)
        if self._spec.footprint.error:
            raise RunnerError(self._scrubber.scrub(self._spec.footprint.error))
        self._scratch = self._stack.enter_context(scratch_folder(self._host))
        self._checkouts = self._stack.enter_context(
            Checkouts(self._spec, self._scratch, self._host, self._scrubber, self._coverage, self._patch, self._wanted)
        )
        self._run = run = RunContext(self._spec, self._host, self._scrubber, self._scratch, self._checkouts)
        self._hosting = Hosting(run, self._stack)
        self._sides = Sides(run, self.engines, self._hosting)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    @cached_property
    def own_engine(self) -> OwnEngine:
        """To be read before a side is initialised, which changes its files."""
        with self._sides.scrubbed():
            return own_engine(self._run, self._hosting, partial(self._sides.copy, Side.UPGRADED))

    @property
    def hosted(self) -> HostedWorkspace | None:
        """The upgraded side's workspace in HCP Terraform, once that side is initialised."""
        return self._hosting.workspace_on(Side.UPGRADED)

    def plan(self, side: Side) -> Planned:
        self._plans += 1
        plan_file = self._scratch / f"{self._plans}.tfplan"
        with self._sides.scrubbed():
            self._hosting.copy_state(side)
        with self._sides.at_work(side) as (commands, root):
            self._host.progress(f"Planning the {side} side with {commands.engine}")
            modules = [root, *(root / module.dir for module in self._sides.installed(side).modules)]
            with self._hosting.only_reading(side, commands, modules) as reading:
                try:
                    exit_code, warnings = reading.plan(root, plan_file, is_small=self._is_small)
                except EngineError:
                    # The error may quote what was read just now, which only the unfinished plan holds.
                    with suppress(RunnerError, OSError):
                        secrets.learn_marked(self._scrubber, read_planned_state(plan_file))
                    raise
            if hosted := self._hosting.workspace_on(side):
                hosted.require_unmoved()
        return Planned(side, plan_file, exit_code, warnings)

    def show(self, planned: Planned) -> Path:
        """The file that holds `show -json`."""
        with self._sides.at_work(planned.side) as (commands, root):
            return commands.show(root, planned.plan_file)

    def read(self, planned: Planned, tree: SideOnDisk) -> Plan:
        """From the plan file itself, or else through `show`."""
        engine, mirrors = self.engines.of(planned.side), self._sides.installed(planned.side).mirrors
        with suppress(LeftToShow):
            return read_plan_file(planned.plan_file, tree, engine, mirrors, self._host)
        shown = self.show(planned)
        plan = read_plan(shown)
        shown.unlink()
        return plan

    def is_empty(self, planned: Planned, *, all_decided: bool = False) -> bool:
        """True only where `show` is certain to list no entry."""
        engine = self.engines.of(planned.side)
        return planned.exit_code == 0 and empty.is_empty(planned.plan_file, engine, all_decided=all_decided)

    def stored_state(self, side: Side = Side.UPGRADED) -> Path:
        """The file that holds `state pull`, read afresh. It is empty if the backend has no state."""
        with self._sides.scrubbed():
            self._hosting.copy_state(side, afresh=True)
        with self._sides.at_work(side) as (commands, root):
            state = commands.pull_state(root)
        self._is_small = state.stat().st_size <= _SMALL_STATE
        return state

    def backend_settings(self, side: Side) -> dict[str, object]:
        """Where the side keeps its state, by the record that `init` wrote. The values may be secrets."""
        self._sides.installed(side)
        if hosted := self._hosting.workspace_on(side):
            mapping = hosted.mapping
            return {
                "hostname": mapping.hostname,
                "organization": mapping.organization,
                "workspace": hosted.workspace.name,
            }
        copy = self._sides.copy(side)
        record = copy.folder / copy.path / ".terraform" / "terraform.tfstate"
        backend = json.loads(record.read_bytes()).get("backend", {}) if record.is_file() else {}
        return {**backend.get("config", {}), "type": copy.backend, "workspace": copy.workspace}

    def require_every_edit(self) -> None:
        """Raises `NeedsEverything` if the patch leaves out edits beyond the environment's extent."""
        self._checkouts.require_every_edit()

    def withheld_hint(self) -> str:
        return withheld_hint(engine_environment(self._checkouts.environment.variables, self._host))

    def sources(self, side: Side) -> SideOnDisk:
        """Where the initialised side's files rest between commands."""
        modules, copy = self._sides.installed(side).modules, self._sides.copy(side)
        root = copy.folder / copy.path
        return SideOnDisk(
            checkout=copy.folder,
            root=root,
            modules={module.key: (root / module.dir).resolve() for module in modules},
            engine=self.engines.of(side).name,
            var_files=self._sides.commands(side).var_files,
            planned_at=self._checkouts.workplace,
            repository=self._checkouts.tree(side),
            package=copy.folder / copy.package if copy.package else None,
            environment=without_credentials(copy.inputs.env),
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What the root kind has to say about how it prepared the upgraded side."""
        return self._sides.copy(Side.UPGRADED).notes

    def copy(self, side: Side) -> WorkingCopy:
        """The side's files, with whatever `init` fetched before it failed."""
        return self._sides.copy(side)

    def var_files(self, side: Side) -> tuple[str, ...]:
        return self._sides.commands(side).var_files

    def repository(self, side: Side) -> Tree:
        return self._checkouts.tree(side)

    def failed_plan(self, side: Side) -> Planned:
        """What the latest plan, of this side, wrote before it failed. It can explain an error, and proves nothing."""
        return Planned(side, self._scratch / f"{self._plans}.tfplan", 1, ())

    @cached_property
    def same_sides(self) -> bool:
        """True if comparing the sides would not show the upgrade's doing, as when it was merged already."""
        if self.engines.base != self.engines.upgraded:
            return False
        if verification.moves(
            self._spec.upgrades, self._sides.copy(Side.BASE).versions, self._sides.copy(Side.UPGRADED).versions
        ):
            return False
        # A fix on top of a merged upgrade makes the files differ, yet both sides hold the upgrade.
        return not self._spec.footprint.files or verification.is_used(
            self._spec.upgrades, self._sides.installed(Side.UPGRADED)
        )

    @cached_property
    def in_base(self) -> tuple[str, ...]:
        """The parts of the upgrade that the base has too."""
        before, after = self._sides.copy(Side.BASE).versions, self._sides.copy(Side.UPGRADED).versions
        parts = verification.parts(self._spec.upgrades, self.engines.base, before, after)
        # No committed file holds these, so the base may resolve to the very release that is to be tested.
        resolved = {(entry[0], entry[-1]) for entry in before}
        parts |= {f"{each.source} {each.tested}" for each in self.unpinned if (each.source, each.tested) in resolved}
        return tuple(sorted(parts))

    @property
    def may_change_anything(self) -> bool:
        """True of someone's own head that moves more than versions. It may drop a guard, or name another state."""
        written = self._spec.footprint.written
        return bool(written and not written.only_versions)

    @property
    def moves_modules(self) -> bool:
        kinds = UpgradeKind.MODULE, UpgradeKind.INIT_UPGRADE
        if self.may_change_anything:
            return True
        has_calls = bool(self._sides.copy(Side.UPGRADED).packages)
        return has_calls and any(upgrade.kind in kinds for upgrade in self._spec.upgrades)

    def uncovered_workspaces(self) -> list[str]:
        """Those in the backend that get the edit too, and that no environment plans."""
        known, copy = self._spec.environment.known_workspaces, self._sides.copy(Side.UPGRADED)
        if known is None:
            return []
        if self.hosted:
            return self.hosted.uncovered(known)
        with self._sides.at_work(Side.UPGRADED) as (commands, root):
            return workspaces.uncovered(commands, root, copy.backend, {copy.workspace, *known})

    @cached_property
    def unpinned(self) -> tuple[Unpinned, ...]:
        """The targets that no committed file would hold."""
        installed, copy = self._sides.installed(Side.UPGRADED), self._sides.copy(Side.UPGRADED)
        with self._sides.scrubbed():
            return find_unpinned(
                self._spec.upgrades, copy, installed, self._sides.commands(Side.UPGRADED).configuration
            )

    @cached_property
    def floating(self) -> tuple[Floating, ...]:
        """Git modules on a branch or with no ref. They change the base plan too."""
        return find_floating(self._sides.installed(Side.UPGRADED))

    @property
    def unlocked(self) -> tuple[str, ...]:
        """What the base side was given, as "SOURCE VERSION", because no committed file says what was applied."""
        base = self._spec.footprint.base
        locked = self._sides.locked_before() if base.providers else ()
        known = {provider_source(release.source) for release in locked}  # under the other engine's registry
        return (
            *(f"{p.source} {p.version}" for p in base.providers if provider_source(p.source) not in known),
            *(f"{m.package} {m.version}" for m in base.modules),
        )

    @property
    def tests_error(self) -> str:
        """How the upgrade makes `init` fail on the test files. Both sides may lack a provider that only they need."""
        error = self._sides.installed(Side.UPGRADED).tests_error
        return error if error and error != self._sides.installed(Side.BASE).tests_error else ""
