"""The upgrade of one environment, built and planned in scratch with edits or other targets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from runners import comparison, git, revision
from runners.diagnosis import editing
from runners.diagnosis.advice import Recipe
from runners.edits.scope import matches
from runners.errors import RunnerError, TransientError
from runners.host import Host
from runners.proposals import ComparisonSpec
from runners.result import RunResult
from runners.run.run import run
from runners.source.pins import Pin, root_pins
from runners.source.refs import Tag, parse_tag
from runners.spec import (
    EnvironmentSpec,
    Footprint,
    Patch,
    Remote,
    RevisionSpec,
    RootKind,
    RunSpec,
    Upgrade,
    UpgradeKind,
)

Judge = Callable[[RunResult], RunResult]


@dataclass(frozen=True)
class Built:
    patch: Patch
    spec: RunSpec


class Trials:
    """`spec` names a commit, not a branch, and one environment.

    `judge` adds to each result what the red run's verdict took from outside its own two plans.
    """

    def __init__(self, spec: RevisionSpec, host: Host, judge: Judge | None = None) -> None:
        self._judge = judge
        self.spec, self.host = replace(spec, edit_everything=True), host
        self._built: dict[tuple[Recipe, tuple[Upgrade, ...]], Built] = {}
        self._results: dict[tuple[Recipe, tuple[Upgrade, ...]], RunResult] = {}

    @property
    def environment(self) -> EnvironmentSpec:
        return self.spec.environments[0]

    @cached_property
    def fixed(self) -> str:
        """The base with the fixes that it has already."""
        commit = self.spec.branch
        for fix in self.spec.fixes:
            commit = git.merge(self.spec.remote, commit, fix, self.host)
        return commit

    def edited(self, recipe: Recipe) -> str:
        return commit_recipe(self.spec.remote, self.fixed, recipe, self.host)

    def build(self, recipe: Recipe, upgrades: tuple[Upgrade, ...]) -> Built:
        if (recipe, upgrades) not in self._built:
            make = self._compared if self.spec.as_written else self._revised
            self._built[recipe, upgrades] = make(self.edited(recipe), upgrades)
        return self._built[recipe, upgrades]

    def _revised(self, edited: str, upgrades: tuple[Upgrade, ...]) -> Built:
        fixes = () if edited == self.spec.branch else (edited,)
        patch = revision.build(replace(self.spec, fixes=fixes, upgrades=upgrades), self.host)
        spec = RunSpec(
            remote=self.spec.remote,
            base_commit=patch.base_commit,
            changes=patch.changes,
            upgrades=upgrades,
            environment=self.environment,
            footprint=patch.footprints[0],
        )
        return Built(patch, spec)

    def _compared(self, edited: str, upgrades: tuple[Upgrade, ...]) -> Built:
        """As the comparison would be if the edits and the further upgrades were pushed to its head."""
        spec, sources = self.spec, {each.source for each in self.spec.upgrades}
        typed = [replace(each, downgrade=each.source in sources) for each in upgrades if each not in spec.upgrades]
        wanted = ComparisonSpec(
            remote=spec.remote,
            base=spec.branch,
            head=comparison.with_upgrades(spec, edited, typed, self.host),
            environments=(self.environment,),
            left_out=None,
            resolution=spec.resolution,
            platforms=spec.platforms,
        )
        found = comparison.build(wanted, self.host)
        if not (runs := found.runs(wanted)):
            raise RunnerError("With that change, the head no longer affects this environment.")
        # This head starts at the base, so it does not show the moves that the base has made too.
        moved = {each.source for each in (*runs[0].upgrades, *typed)}
        in_base = [each for each in spec.upgrades if each.source not in moved]
        return Built(found.patch, replace(runs[0], upgrades=(*runs[0].upgrades, *in_base)))

    def run(self, recipe: Recipe, upgrades: tuple[Upgrade, ...]) -> RunResult:
        """Plans the recipe with these upgrades, by the same run that makes verdicts."""
        if (recipe, upgrades) not in self._results:
            try:
                result = run(self.build(recipe, upgrades).spec, self.host)
            except RunnerError as error:
                result = RunResult.failure(str(error), transient=isinstance(error, TransientError))
            self._results[recipe, upgrades] = self._judge(result) if self._judge else result
        return self._results[recipe, upgrades]

    def in_use(self, upgrade: Upgrade) -> Tag | None:
        """The oldest release of a provider or module that the base uses, of the target's own product if it can be."""
        written = (pin.locked or pin.constraint for pin in self.pins if matches(pin, upgrade))
        tags = [tag for tag in map(parse_tag, written) if tag and tag.is_release]
        if target := parse_tag(upgrade.target):
            tags = [tag for tag in tags if tag.product == target.product] or tags
        if not tags:
            base = self.build(Recipe(), self.spec.upgrades).spec.footprint.base
            versions = [each.version for each in base.providers if each.source.endswith(upgrade.source)]
            versions += [each.version for each in base.modules if each.package == upgrade.source]
            tags = list(filter(None, map(parse_tag, versions)))
        return min(tags, key=lambda tag: tag.version, default=None)

    def address(self, upgrade: Upgrade) -> str:
        sources = (pin.module for pin in self.pins if matches(pin, upgrade) and pin.module)
        return next((each.address for each in sources), upgrade.source)

    @cached_property
    def pins(self) -> tuple[Pin, ...]:
        with git.commit_trees(self.spec.remote, self.spec.branch, self.host) as trees:
            return root_pins(trees.at(self.spec.branch), self.environment.path).pins


def used_upgrades(upgrades: Iterable[Upgrade], footprint: Footprint, kind: RootKind) -> tuple[Upgrade, ...]:
    """The upgrades, without those that only other environments use. A revision of this one would refuse those."""
    upgrades, releases = tuple(upgrades), footprint.upgraded
    sources = [*(each.source for each in releases.providers), *(each.package for each in releases.modules)]
    used = [
        upgrade
        for upgrade in upgrades
        if upgrade.kind in (UpgradeKind.ENGINE, UpgradeKind.INIT_UPGRADE)
        or (upgrade.kind is UpgradeKind.TERRAGRUNT and kind is RootKind.TERRAGRUNT)
        or any(source.endswith(upgrade.source) for source in sources)
    ]
    return upgrades if footprint.error or not used else tuple(used)


def commit_recipe(remote: Remote, commit: str, recipe: Recipe, host: Host) -> str:
    """Commits the recipe's edits, in this host's mirror alone. Returns the same commit if they change nothing."""
    if not recipe.edits:
        return commit
    with git.commit_trees(remote, commit, host) as trees:
        contents = editing.apply(trees.at(commit), recipe)
    return git.commit_contents(remote, commit, contents, host)
