"""Check a head against its base, or a module's branch or commit, with no upgrade named."""

from msgspec import structs

from runners import comparison, git
from runners.check.module_refs import module_commits
from runners.check.report import Checked, Report, call_notes, environments_at
from runners.check.runs import OnCount, run_all, with_own_engines
from runners.check.selection import CheckSpec
from runners.errors import RunnerError
from runners.git.local import LocalRepository
from runners.host import Host
from runners.proposals import Comparison, ComparisonSpec, Gap
from runners.result import RunResult
from runners.spec import DEFAULT_ENGINE, EngineOrigin, EnvironmentSpec, RunSpec

_MOST_BUILDS = 2  # the first, and one for the engines that the states name


def check_head(spec: CheckSpec, host: Host, on_count: OnCount = lambda done, total: None) -> Report:
    """The base is `spec.branch`."""
    if spec.upgrades:
        raise RunnerError(
            "A module's branch or commit cannot be checked together with an upgrade. "
            "Commit the upgrade on a branch, and add that with --with."
        )
    repository = LocalRepository.at(spec.repo, host)
    base = repository.commit(spec.branch)
    head = _head(spec, base, repository, host)
    environments, problems = environments_at(base, spec, repository, host)
    wanted = ComparisonSpec(
        remote=repository.remote,
        other_urls=repository.remote_urls(),
        base=base,
        head=head,
        modules=module_commits(spec, base, environments, repository, host),
        environments=environments,
        left_out=None if spec.environments else (),
        within=repository.folder,
        plan_all=bool(spec.environments),
        platforms=spec.platforms,
    )
    found, ended = _planned(wanted, spec, host, on_count)
    if spec.module_refs and not (ended or found.survey.gaps):
        raise RunnerError(
            "Every pin of the module is at that commit already, so nothing was tested. "
            "Check a commit from before it was pinned, with --branch."
        )
    checked = [_checked(run, result, found, wanted, repository, host) for run, result in ended]
    notes = [*call_notes(spec, repository, problems), *found.survey.notes]
    roots = {each.path for each in environments}
    planned = {run.environment.path for run, _ in ended}
    for gap in found.survey.gaps:
        if spec.environments and spec.head and gap.is_a_root and gap.path not in roots:
            notes.append(f"{gap.message} It is left out here, since --env does not name it.")
        else:
            checked.append(_unplanned(gap, repository, is_also_planned=gap.path in planned))
    return Report(tuple(checked), tuple(dict.fromkeys(notes)), is_comparison=True)


def _head(spec: CheckSpec, base: str, repository: LocalRepository, host: Host) -> str:
    """With the fixes merged into it. Empty if there is neither."""
    commits = [repository.commit(name) for name in (spec.head, *spec.fixes) if name]
    if not commits:
        return ""
    repository.require_every_file(base, *commits)
    head = commits[0]
    for fix in commits[1:]:
        head = git.merge(repository.remote, head, fix, host)
    return head


def _planned(
    wanted: ComparisonSpec, spec: CheckSpec, host: Host, on_count: OnCount
) -> tuple[Comparison, list[tuple[RunSpec, RunResult]]]:
    done: dict[str, RunResult] = {}
    for builds_left in reversed(range(_MOST_BUILDS)):
        host.progress("Comparing")
        found = comparison.build(wanted, host)
        pending = [each for each in found.runs(wanted) if each.environment.name not in done]
        results = run_all(pending, host, spec.jobs, on_count)
        ended = [(each, result) for each, result in zip(pending, results, strict=True) if result]
        for each, result in ended:
            # A run that found another engine planned nothing, and needs a patch for that one.
            if result.engine == str(each.environment.engine) or not builds_left:
                done[each.environment.name] = result
        environments = with_own_engines(wanted.environments, ended)
        wanted = structs.replace(wanted, environments=environments, resolution=found.patch.resolution)
        if all(each.environment.name in done for each in pending):
            break
    return found, [(each, done[each.environment.name]) for each in found.runs(wanted)]


def _checked(
    run: RunSpec, result: RunResult, found: Comparison, wanted: ComparisonSpec, repository: LocalRepository, host: Host
) -> Checked:
    environment = run.environment
    revision = structs.replace(comparison.revision_of(run, host), platforms=wanted.platforms)
    moves = found.survey.moves[environment.name]
    return Checked(repository.relative(environment.path), environment, result, revision, moves)


def _unplanned(gap: Gap, repository: LocalRepository, *, is_also_planned: bool) -> Checked:
    """Listed as an environment, so that whoever reads only those cannot take the report for a pass."""
    name = "root" if gap.path == "." else gap.path
    environment = EnvironmentSpec(
        name=f"{name} (the rest)" if is_also_planned else name,
        path=gap.path,
        engine=DEFAULT_ENGINE,
        engine_origin=EngineOrigin.UNKNOWN,
    )
    result = structs.replace(RunResult.failure(gap.message), engine_origin=EngineOrigin.UNKNOWN)
    return Checked(repository.relative(gap.path), environment, result, None)
