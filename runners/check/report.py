"""From a call to its report: the revision, the runs, and what follows a red one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from msgspec import structs

from runners import git, revision
from runners.check.parallel import in_parallel
from runners.check.runs import OnCount, run_all, with_own_engines
from runners.check.selection import CheckSpec, chosen_environments
from runners.check.workspaces import with_every_workspace
from runners.diagnosis import checking
from runners.diagnosis.advice import Advice
from runners.diagnosis.implied import implied_upgrades
from runners.diagnosis.trials import used_upgrades
from runners.errors import RunnerError
from runners.git.local import LocalRepository
from runners.host import Host
from runners.host.ambient import ambient_variables
from runners.inputs.extent import extent
from runners.proposals import PinMove
from runners.result import RunResult
from runners.source import discovery, sensitive_outputs
from runners.source.tree import ancestors
from runners.spec import EnvironmentSpec, Patch, RevisionSpec, RunSpec, Upgrade, UpgradeKind

_MOST_REVISIONS = 3  # the first, one for the engines that the states name, and one with the whole repository's edits


@dataclass(frozen=True)
class Checked:
    path: str  # relative to the folder that was checked
    environment: EnvironmentSpec
    result: RunResult
    revision: RevisionSpec | None = field(repr=False)  # what a diagnosis builds on; None if there was no run
    moves: tuple[PinMove, ...] = ()  # the pins that a head moves
    advice: Advice = field(default_factory=Advice)
    search: checking.Search = field(default_factory=checking.Search)

    @property
    def subject(self) -> checking.Subject | None:
        return checking.Subject(self.revision, self.result) if self.revision else None


@dataclass(frozen=True)
class Report:
    environments: tuple[Checked, ...]
    notes: tuple[str, ...]  # about the call as a whole
    is_comparison: bool = False


def check(spec: CheckSpec, host: Host, on_count: OnCount = lambda done, total: None) -> Report:
    repository = LocalRepository.at(spec.repo, host)
    commit, fixes = repository.commit(spec.branch), tuple(map(repository.commit, spec.fixes))
    environments, problems = environments_at(commit, spec, repository, host)
    is_a_part = bool(spec.environments) or repository.folder != "."
    with git.commit_trees(repository.remote, commit, host) as trees:
        only_in_extent = is_a_part and all(extent(trees.at(commit), each) for each in environments)
    wanted = RevisionSpec(
        remote=repository.remote,
        branch=commit,
        upgrades=spec.upgrades,
        environments=environments,
        fixes=fixes,
        platforms=spec.platforms,
        edit_everything=True,
        only_in_extent=only_in_extent,
    )
    implied = implied_upgrades(wanted, host)
    wanted = structs.replace(wanted, upgrades=(*spec.upgrades, *implied))
    wanted, patch, runs, results = _planned(wanted, spec, host, on_count)
    resolved = structs.replace(wanted, resolution=patch.resolution, only_in_extent=False)
    checked = (_checked(each, result, resolved, repository) for each, result in zip(runs, results, strict=True))
    notes = [f"The fix moves {each.source} to {each.target}, so that joins the upgrade." for each in implied]
    notes += (*call_notes(spec, repository, problems), *_patch_notes(patch, runs))
    return Report(tuple(checked), tuple(dict.fromkeys(notes)))


def environments_at(
    commit: str, spec: CheckSpec, repository: LocalRepository, host: Host
) -> tuple[tuple[EnvironmentSpec, ...], tuple[discovery.Problem, ...]]:
    """Those that the call stands for, and the scan's problems."""
    host.progress("Scanning")
    git.fetch_files(repository.remote, commit, host)
    with git.commit_trees(repository.remote, commit, host) as trees:
        environments, problems = chosen_environments(spec, trees.at(commit), repository)
        environments = with_every_workspace(environments, spec, trees.at(commit), host)
        names = sensitive_outputs.in_repository(trees.at(commit))
    return tuple(structs.replace(each, sensitive_outputs=names) for each in environments), problems


def diagnose(report: Report, host: Host, jobs: int | None = None) -> Report:
    """The same verdicts, with a diagnosis and a planned suggestion for each group of red ones."""
    groups = checking.groups([each.subject for each in report.environments if each.subject])
    found = in_parallel([partial(checking.advise_group, group, host) for group in groups], host, jobs)
    advice = {name: each for group in found for name, each in group.items()}
    advised = (replace(each, advice=advice.get(each.environment.name, Advice())) for each in report.environments)
    return replace(report, environments=tuple(advised))


def find_safe(report: Report, upgrade: Upgrade | None, budget: int, host: Host, jobs: int | None = None) -> Report:
    """With no upgrade, it varies the one provider or module that a head moves in each environment."""

    def search(subject: checking.Subject | None) -> checking.Search:
        if subject is None:
            return checking.Search()
        varied = [upgrade] if upgrade else searchable(subject.spec.upgrades)
        if len(varied) != 1:
            return checking.Search(note="--find-safe needs a head that moves exactly one provider or module here.")
        return checking.find_safe(subject, varied[0], budget, host)

    tasks = [partial(search, each.subject) for each in report.environments]
    searches = zip(report.environments, in_parallel(tasks, host, jobs), strict=True)
    return replace(report, environments=tuple(replace(each, search=search) for each, search in searches))


def searchable(upgrades: Sequence[Upgrade]) -> list[Upgrade]:
    return [upgrade for upgrade in upgrades if upgrade.kind in (UpgradeKind.PROVIDER, UpgradeKind.MODULE)]


def _planned(
    wanted: RevisionSpec, spec: CheckSpec, host: Host, on_count: OnCount
) -> tuple[RevisionSpec, Patch, list[RunSpec], list[RunResult]]:
    """Plans every environment. A run whose revision turns out not to be its own is made again, on a new one."""
    done: dict[str, RunResult] = {}
    wanted, patch = _built(wanted, host)
    for rebuilds_left in reversed(range(_MOST_REVISIONS)):
        runs = _runs(wanted, patch, named=bool(spec.environments))
        pending = [each for each in runs if each.environment.name not in done]
        results = run_all(pending, host, spec.jobs, on_count, only_in_extent=wanted.only_in_extent)
        ended = [(each, result) for each, result in zip(pending, results, strict=True) if result]
        wanted = structs.replace(wanted, environments=with_own_engines(wanted.environments, ended))
        for each, result in ended:
            # A run that found another engine planned nothing, and needs a revision for that one.
            if result.engine == str(each.environment.engine) or not rebuilds_left:
                done[each.environment.name] = result
        if all(each.environment.name in done for each in runs):
            break
        # The last revision leaves no edit out, so that every run ends.
        wanted = structs.replace(wanted, only_in_extent=wanted.only_in_extent and all(results) and rebuilds_left > 1)
        wanted, patch = _built(structs.replace(wanted, resolution=patch.resolution), host)
    runs = _runs(wanted, patch, named=bool(spec.environments))
    return wanted, patch, runs, [done[each.environment.name] for each in runs]


def _built(wanted: RevisionSpec, host: Host) -> tuple[RevisionSpec, Patch]:
    if wanted.only_in_extent:
        patch = revision.build(structs.replace(wanted, allow_unused=True), host)
        if not patch.unused:
            return wanted, patch
    # Only the rest of the repository can tell a mistyped source from one that other roots use.
    wanted = structs.replace(wanted, only_in_extent=False)
    return wanted, revision.build(wanted, host)


def _checked(spec: RunSpec, result: RunResult, whole: RevisionSpec, repository: LocalRepository) -> Checked:
    environment = spec.environment
    upgrades = used_upgrades(whole.upgrades, spec.footprint, environment.kind)
    own = structs.replace(whole, upgrades=upgrades, environments=(environment,))
    return Checked(repository.relative(environment.path), environment, result, own)


def _runs(spec: RevisionSpec, patch: Patch, *, named: bool) -> list[RunSpec]:
    runs = [
        RunSpec(
            remote=spec.remote,
            base_commit=patch.base_commit,
            changes=patch.changes,
            upgrades=spec.upgrades,
            environment=environment,
            footprint=footprint,
        )
        for environment, footprint in zip(spec.environments, patch.footprints, strict=True)
        if named or footprint.affected
    ]
    if not runs:
        raise RunnerError(
            "The upgrade affects no environment that a scan finds, so nothing was tested. Name one with --env."
        )
    return runs


def call_notes(spec: CheckSpec, repository: LocalRepository, problems: Sequence[discovery.Problem]) -> Iterator[str]:
    with suppress(RunnerError):  # a bare repository has no status
        if (spec.head or spec.branch) == "HEAD" and repository.is_dirty():
            yield "Uncommitted changes were not checked. Commit them to include them."
    for name in ambient_variables():
        if name == "TF_WORKSPACE" or name.startswith("TF_CLI_ARGS"):
            yield f"{name} was ignored. Use --workspace, --var-file and --backend-config."
    inside = (each for each in problems if repository.folder in ancestors(each.file))
    yield from (f"{problem.file}:{problem.line}: {problem.message}" for problem in inside)


def _patch_notes(patch: Patch, runs: Sequence[RunSpec]) -> Iterator[str]:
    yield from patch.notes
    for idle in (each.environment for each in runs if not each.footprint.affected):
        yield f"{idle.name} uses nothing that this upgrade moves. It was planned because it was named."
    errors = "\n".join(each.footprint.error for each in runs)
    yield from (f"{each.file}:{each.line}: {each.message}" for each in patch.conflicts if each.message not in errors)
