"""The ordinary patch of a comparison: the merge's own bytes, and a footprint for each environment."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from runners import git, revision
from runners.comparison.affected import Affected, Reader
from runners.comparison.difference import Difference, difference
from runners.comparison.implied import Implied
from runners.comparison.moves import locked_versions, pins_of
from runners.comparison.surveys import surveyed
from runners.comparison.tools import unplanned_tools
from runners.comparison.unit_settings import unplanned_settings
from runners.errors import RunnerError, TransientError
from runners.host import Host
from runners.proposals import Comparison, ComparisonSpec
from runners.revision.environment import Outcome, Reviser
from runners.revision.releases import BadTarget
from runners.source.addresses import provider_source
from runners.source.modules import has_configuration
from runners.source.pins import RootPins
from runners.source.terragrunt.fetching import fetched_unit
from runners.source.terragrunt.layout import is_unit_path
from runners.source.tree import Tree, join
from runners.spec import (
    AsWritten,
    Conflict,
    EnvironmentSpec,
    Footprint,
    Patch,
    RevisionSpec,
    RootKind,
    RunSpec,
    Upgrade,
    VariableKind,
)
from runners.words import listed

_RELOCK = "Run `init -upgrade` there, and commit the lock file."


@dataclass
class _Revised:
    outcome: Outcome
    upgrades: tuple[Upgrade, ...] = ()
    notes: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)


def build(spec: ComparisonSpec, host: Host) -> Comparison:
    """Fetches the modules, providers, submodules and engines that the head names.

    Raises RunnerError if the commits are at fault. An environment's fault is in its footprint.
    """
    with difference(spec, host) as found:
        survey, affected = surveyed(found)
        environments = [each for each in spec.environments if each.name in affected]
        unfetched = found.head.complete(environments) if environments else {}
        revised = {each.name: _revised(found, each, affected[each.name], unfetched) for each in environments}
        outcomes = [each.outcome for each in revised.values()]
        if outcomes and all(outcome.is_transient for outcome in outcomes):
            raise TransientError(str(outcomes[0].error))
        reader = Reader(found)
        footprints = {name: _footprint(found, reader, each, affected[name]) for name, each in revised.items()}
        patch = Patch(
            base_commit=spec.base,
            changes=tuple(replace(change, diff=found.scrub(change.diff)) for change in found.changes.values()),
            footprints=tuple(
                footprints.get(each.name) or Footprint(name=each.name, affected=False) for each in spec.environments
            ),
            resolution=found.releases.resolution,
            conflicts=tuple(replace(each, message=found.scrub(each.message)) for each in _conflicts(outcomes)),
            notes=survey.notes,
            unread=tuple(sorted({found.scrub(source) for outcome in outcomes for source in outcome.unread})),
        )
        return Comparison(survey=survey, patch=patch, upgrades={name: each.upgrades for name, each in revised.items()})


def revision_of(spec: RunSpec, host: Host) -> RevisionSpec:
    """What a diagnosis of a comparison's run builds on. It holds on this host alone."""
    merged = git.commit_for_planning(spec.remote, spec.base_commit, spec.changes, host)
    return RevisionSpec(
        remote=spec.remote,
        branch=spec.base_commit,
        upgrades=spec.upgrades,
        environments=(spec.environment,),
        fixes=(merged,),
        resolution=spec.footprint.upgraded,
        as_written=True,
    )


def with_upgrades(spec: RevisionSpec, commit: str, upgrades: Sequence[Upgrade], host: Host) -> str:
    """The commit with typed upgrades on top: pins edited, and lock files moved. `spec` gives the environments."""
    if not upgrades:
        return commit
    typed = replace(spec, branch=commit, fixes=(), upgrades=tuple(upgrades), as_written=False)
    return git.commit_for_planning(spec.remote, commit, revision.build(typed, host).changes, host)


def _revised(
    found: Difference, environment: EnvironmentSpec, affected: Affected, unfetched: dict[str, RunnerError]
) -> _Revised:
    base, head, fetch = found.base.tree, found.head.tree, found.packages.git.fetch
    before, after = pins_of(base, environment, fetch), pins_of(head, environment, fetch)
    if environment.name in unfetched:
        return _Revised(Outcome(environment, error=unfetched[environment.name]))
    if not (before and after):
        return _refused(environment, f"{environment.path} leads out of the repository. Correct the symlink.")
    if reason := _not_on_both_sides(found, environment):
        return _refused(environment, reason)
    implied = Implied(found, environment, before, after, _own_pins(found, environment))
    reviser = Reviser(
        base=base,
        edited=head,
        upgrades=implied.tools,  # with no other target, each side gets what its own files ask for
        targets={},
        edit_conflicts={},
        unfetched={},
        releases=found.releases,
        packages=found.packages,
        use_engine=True,
    )
    revised = _Revised(Outcome(environment), untested=[*unplanned_tools(before, after), *_supplied(found, environment)])
    try:
        if environment.kind is RootKind.TERRAGRUNT:
            old, new = (fetched_unit(tree, tree.resolve(environment.path), fetch).unit for tree in (base, head))
            revised.untested += unplanned_settings(
                old, new, (base, head), affected.files, only_versions=affected.only_versions
            )
        revised.outcome = outcome = reviser.revise(environment)
        revised.upgrades = implied.upgrades(outcome.base, outcome.upgraded)
        if not outcome.error:
            modules = sorted({*outcome.upgraded.modules, *implied.git_releases()}, key=str)
            outcome.upgraded = replace(outcome.upgraded, modules=tuple(modules))
    except BadTarget as error:  # the head names it, so it is this environment's fault
        revised.outcome.error = RunnerError(str(error))
    except RunnerError as error:
        revised.outcome.error = error
    _tell_of_the_lock_file(revised, implied)
    return revised


def _refused(environment: EnvironmentSpec, reason: str) -> _Revised:
    return _Revised(Outcome(environment, error=RunnerError(reason)))


def _not_on_both_sides(found: Difference, environment: EnvironmentSpec) -> str:
    path = environment.path
    was, becomes = _kind(found.base.tree, path), _kind(found.head.tree, path)
    if was == becomes:
        return ""
    if not was:
        return f"The head adds the root {path}. It has no base to be compared with, so read its plan yourself."
    if becomes:
        return f"The head turns {path} from a {was} into a {becomes}, which Lockstep cannot compare. Read its plan."
    added = sorted(found.head_roots - found.base_roots)
    perhaps = f" If it moves to {listed(added, joint='or')}, read the plan there yourself." if added else ""
    return f"The head removes the root {path}, so nothing would manage what is in its state.{perhaps}"


def _kind(tree: Tree, path: str) -> str:
    folder = tree.resolve(path)
    if is_unit_path(tree, folder):
        return "Terragrunt unit"
    return "plain root" if has_configuration(tree, folder) else ""


def _own_pins(found: Difference, environment: EnvironmentSpec) -> tuple[RootPins, RootPins] | None:
    if found.start == found.spec.base:
        return None
    start, head = (
        pins_of(found.trees.at(commit), environment, found.fetch_for_head) for commit in (found.start, found.spec.head)
    )
    return (start, head) if start and head else None


def _supplied(found: Difference, environment: EnvironmentSpec) -> Iterator[str]:
    """A file that is given to the run takes the committed one's place on both sides, and so hides its change."""
    names = (each.name for each in environment.variables if each.kind is VariableKind.FILE)
    if files := sorted(found.changes.keys() & {join(environment.path, name) for name in names}):
        yield (
            f"The head changes a file, but both sides were given the same {listed(files, 10)}, from your checkout "
            "or the environment's variables. So that change was not compared. Read the head's plan yourself."
        )


def _tell_of_the_lock_file(revised: _Revised, implied: Implied) -> None:
    outcome, behind = revised.outcome, list(implied.left_behind())
    if outcome.error and outcome.conflicts:
        is_the_cause = [each for each in outcome.conflicts if "the lock file has" in each.message]
        if is_the_cause:
            is_unmoved = locked_versions(implied.before) == locked_versions(implied.after)
            told = " ".join(behind) or f"The lock file {'was left behind' if is_unmoved else 'and the pins disagree'}."
            outcome.error = RunnerError(f"{told} Your pipeline's `init` would fail. {_RELOCK}\n{outcome.error}")
    elif not outcome.error:
        revised.notes += (f"{each} Your pipeline keeps that release, so it was planned. {_RELOCK}" for each in behind)
        locked = locked_versions(implied.after)
        needed = {provider_source(release.source) for release in outcome.upgraded.providers}
        if implied.after.lock_file and (lacking := sorted(needed - locked.keys())):
            revised.notes.append(
                f"{implied.after.lock_file} was left behind: it has no block for {listed(lacking, 10)}. The newest "
                "release that is allowed was planned, and `init -lockfile=readonly` would fail. Run `init` there."
            )


def _footprint(found: Difference, reader: Reader, revised: _Revised, affected: Affected) -> Footprint:
    outcome, environment = revised.outcome, revised.outcome.environment
    footprint = Footprint(
        name=environment.name,
        affected=True,
        files=affected.files,
        base=outcome.base,
        upgraded=outcome.upgraded,
        error=found.scrub(str(outcome.error or "")),
        lost_hashes=tuple(outcome.lost_hashes) or msgspec.UNSET,
        written=AsWritten(
            only_versions=affected.only_versions,
            notes=tuple(map(found.scrub, revised.notes)),
            untested=tuple(map(found.scrub, revised.untested)),
        ),
    )
    files = reader.fetched_digest(environment, affected)
    facts = files, footprint, revised.upgrades, environment.engine, environment.terragrunt_version
    return replace(footprint, digest=hashlib.sha256(ascii(msgspec.to_builtins(facts)).encode()).hexdigest())


def _conflicts(outcomes: Sequence[Outcome]) -> list[Conflict]:
    held_up: dict[Conflict, list[str]] = {}
    for outcome in outcomes:
        for conflict in dict.fromkeys(outcome.conflicts):
            held_up.setdefault(conflict, []).append(outcome.environment.name)
    return [replace(conflict, environments=tuple(names)) for conflict, names in held_up.items()]
