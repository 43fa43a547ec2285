"""Build a revision's patch for one branch."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from runners import git
from runners.edits.pin_edits import Edits, plan_edits
from runners.engine.install import find_engine
from runners.engine.terragrunt_install import find_terragrunt
from runners.errors import RunnerError, TransientError
from runners.git.reading import CommitTrees
from runners.hcl import Unreadable
from runners.host import Host
from runners.host.scratch import scratch_folder
from runners.inputs.checkout import Checkout
from runners.masking import Scrubber, learn_spec
from runners.revision import sightings
from runners.revision.edit_scope import folders_to_edit
from runners.revision.environment import Outcome, Reviser
from runners.revision.footprints import Footprints, Snapshot
from runners.revision.module_targets import target_tags
from runners.revision.packages import Packages
from runners.revision.releases import BadTarget, Releases
from runners.source.lockfile import Locked
from runners.source.plannable import read_lock
from runners.source.positions import Position
from runners.source.tree import Tree
from runners.spec import Conflict, Engine, EnvironmentSpec, Patch, RevisionSpec, Sighting, Upgrade, UpgradeKind


def build(spec: RevisionSpec, host: Host) -> Patch:
    """The patch, with lock files and footprints.

    Raises RunnerError if the branch, a fix or a target is at fault. An environment's fault is in its footprint.
    """
    return _patch(spec, host, use_engine=True)


def preview(spec: RevisionSpec, host: Host, *, read_registries: bool = False) -> Patch:
    """The edits and conflicts, with no lock file changed. Unless it reads registry modules, it uses git alone."""
    return _patch(spec, host, use_engine=False, read_registries=read_registries)


def nothing_uses(upgrade: Upgrade) -> BadTarget:
    if upgrade.kind is UpgradeKind.TERRAGRUNT:
        return BadTarget("None of these environments is a Terragrunt unit. Take Terragrunt out of the upgrade.")
    return BadTarget(
        f"Nothing uses the {upgrade.kind} {upgrade.source} in these environments. "
        "Check its spelling against the inventory, or against `lockstep scan`."
    )


def _patch(spec: RevisionSpec, host: Host, *, use_engine: bool, read_registries: bool = False) -> Patch:
    scrubber = Scrubber()
    learn_spec(scrubber, spec)
    try:
        base = git.require_branch(spec.remote, spec.branch, host)
        with scratch_folder(host) as scratch, git.commit_trees(spec.remote, base, host) as trees:
            return _Builder(spec, trees, scratch, scrubber, read_registries).patch(base, use_engine=use_engine)
    except RunnerError as error:
        error.args = (scrubber.scrub(str(error)),)
        raise
    except OSError as error:
        raise RunnerError(f"Cannot build the revision: {error}. Check the free space under {host.home}.") from None


class _Builder:
    def __init__(
        self, spec: RevisionSpec, trees: CommitTrees, scratch: Path, scrubber: Scrubber, read_registries: bool
    ) -> None:
        self.trees, self.read_registries, host = trees, read_registries, trees.host
        self.spec, self.host, self.scratch, self.scrub = spec, host, scratch, scrubber.scrub
        self.releases = Releases(spec, scratch, host, scrubber)
        self.packages = Packages(self.releases, spec.remote, scratch, host)
        self._checkouts: dict[str, Checkout] = {}

    def patch(self, base: str, *, use_engine: bool) -> Patch:
        spec, host = self.spec, self.host
        fixed = base
        for fix in spec.fixes:
            fixed = git.merge(spec.remote, fixed, fix, host)
        host.progress("Editing pins")
        # No submodule is fetched yet, so no pin in one is edited.
        unedited = self._checkout(fixed).tree
        within = None if spec.edit_everything else _roots(unedited, spec.environments)
        folders = folders_to_edit(unedited, spec.environments) if spec.only_in_extent else None
        tags, fetch = self.releases.tags, self.packages.git.fetch
        edits = plan_edits(unedited, spec.upgrades, within=within, folders=folders, tags=tags, fetch=fetch)
        edited = git.commit_contents(spec.remote, fixed, edits.contents, host)
        before, after = self._checkout(base), self._checkout(edited)
        unfetched = before.complete(spec.environments) | after.complete(spec.environments)
        reviser = self._reviser(before.tree, after.tree, edits, unfetched, use_engine=use_engine)
        outcomes, unused = self._outcomes(reviser, edits)
        if unused and not spec.allow_unused:
            raise nothing_uses(unused[0])
        upgraded = git.commit_contents(spec.remote, edited, reviser.locks, host)
        changes = git.changes_between(spec.remote, base, upgraded, host)
        fixes = git.changes_between(spec.remote, base, fixed, host) if spec.fixes else ()
        footprints = Footprints(
            base=Snapshot(before, fetch),
            upgraded=Snapshot(after, fetch, self._blobs(upgraded, reviser.locks)),
            upgrades=spec.upgrades,
            outcomes=outcomes,
            changed={*(change.path for change in changes), *(move.path for move in reviser.lock_moves)},
            fixed={change.path for change in fixes},
            moved=spec.moved_files,
            groups=edits.groups,
        )
        found = [footprints.footprint(each, self.scrub(str(each.error or ""))) for each in outcomes]
        only_fixed = set(footprints.fixed).difference(edits.contents, reviser.locks)
        sighted = {
            footprint.name: self._sighting(outcome, footprints, only_fixed.issuperset(footprint.files))
            for outcome, footprint in zip(outcomes, found, strict=True)
        }
        notes = (*edits.notes, *(note for outcome in outcomes for note in outcome.notes))
        return Patch(
            base_commit=base,
            changes=tuple(replace(change, diff=self.scrub(change.diff)) for change in changes),
            footprints=tuple(found),
            resolution=self.releases.resolution,
            offers=self.releases.offers,
            conflicts=tuple(replace(each, message=self.scrub(each.message)) for each in _conflicts(edits, outcomes)),
            notes=tuple(dict.fromkeys(map(self.scrub, notes))),
            unread=tuple(sorted({self.scrub(source) for outcome in outcomes for source in outcome.unread})),
            unused=unused,
            sightings=sighted,
            lock_moves=tuple(dict.fromkeys(reviser.lock_moves)),
        )

    def _sighting(self, outcome: Outcome, footprints: Footprints, reads_only_fixes: bool) -> Sighting:
        environment, base, edited = outcome.environment, footprints.base.tree, footprints.upgraded.tree
        found = sightings.positions(outcome, edited, self.releases.resolution)
        may_lack_fixes = reads_only_fixes and bool(footprints.fixed)
        return Sighting(
            reached=tuple(sorted(sightings.reached(outcome, edited, found))),
            is_ahead=set(found.values()) == {Position.AHEAD},
            lacks_only_fixes=may_lack_fixes and sightings.has_same_pins(environment.path, base, edited),
            touched=tuple(footprints.touched(environment)),
        )

    def _reviser(
        self, base: Tree, edited: Tree, edits: Edits, unfetched: dict[str, RunnerError], *, use_engine: bool
    ) -> Reviser:
        spec = self.spec
        if use_engine:
            for upgrade in (each for each in spec.upgrades if each.kind is UpgradeKind.ENGINE):
                find_engine(Engine(upgrade.source, upgrade.target), self.host)  # raises if there is no such release
            for upgrade in (each for each in spec.upgrades if each.kind is UpgradeKind.TERRAGRUNT):
                find_terragrunt(upgrade.target, self.host)
            environments = *spec.environments, *spec.bystanders
            self.releases.locked = {entry.release for tree in (base, edited) for entry in _locked(tree, environments)}
        return Reviser(
            base=base,
            edited=edited,
            upgrades=spec.upgrades,
            targets=target_tags(edited, spec.upgrades, _roots(edited, spec.environments), self.packages.git.fetch),
            edit_conflicts=_by_file(edits.conflicts),
            unfetched=unfetched,
            releases=self.releases,
            packages=self.packages,
            use_engine=use_engine,
            read_registries=self.read_registries,
        )

    def _outcomes(self, reviser: Reviser, edits: Edits) -> tuple[list[Outcome], tuple[Upgrade, ...]]:
        """Each environment's outcome, and the upgrades that none of them uses."""
        revised = [reviser.revise(environment) for environment in self.spec.environments]
        if revised and all(outcome.is_transient for outcome in revised):
            raise TransientError(str(revised[0].error))
        outcomes = [*revised, *map(reviser.glance, self.spec.bystanders)]
        used = {upgrade for outcome in outcomes for upgrade in outcome.uses}
        # A preview does not read registry modules, and an environment that failed has its own message.
        unread = [each for each in revised if not each.fully_read and (each.error or not reviser.use_engine)]
        if any(outcome.may_use_more for outcome in outcomes):
            return outcomes, ()
        if unread and (len(unread) == len(revised) or not reviser.use_engine):
            return outcomes, ()
        return outcomes, tuple(upgrade for upgrade in edits.unused if upgrade not in used)

    def _blobs(self, commit: str, paths: Collection[str]) -> dict[str, tuple[str, str]]:
        blobs = git.list_blobs(self.spec.remote, commit, self.host, paths) if paths else {}
        return {path: blobs[path] for path in paths}

    def _checkout(self, commit: str) -> Checkout:
        if commit not in self._checkouts:
            self._checkouts[commit] = Checkout(self.trees, commit, self.scratch / commit)
        return self._checkouts[commit]


def _roots(tree: Tree, environments: Iterable[EnvironmentSpec]) -> list[str]:
    roots = []
    for environment in environments:
        with suppress(Unreadable):  # it gets its error when it is revised
            roots.append(tree.resolve(environment.path))
    return roots


def _locked(tree: Tree, environments: Iterable[EnvironmentSpec]) -> list[Locked]:
    entries = []
    for root in set(_roots(tree, environments)):
        with suppress(Unreadable):
            entries += read_lock(tree, root)
    return entries


def _by_file(conflicts: Iterable[Conflict]) -> dict[str, list[Conflict]]:
    found: dict[str, list[Conflict]] = {}
    for conflict in conflicts:
        found.setdefault(conflict.file, []).append(conflict)
    return found


def _conflicts(edits: Edits, outcomes: Sequence[Outcome]) -> list[Conflict]:
    """Every conflict once, with the environments that it holds up."""
    held_up: dict[Conflict, list[str]] = {conflict: [] for conflict in edits.conflicts}
    for outcome in outcomes:
        for conflict in dict.fromkeys(outcome.conflicts):
            held_up.setdefault(conflict, []).append(outcome.environment.name)
    return [replace(conflict, environments=tuple(names)) for conflict, names in held_up.items()]
