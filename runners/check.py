"""Check an upgrade against a local repository, with no server and no database."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from runners import git, revision
from runners.diagnosis import checking
from runners.diagnosis.advice import Advice
from runners.diagnosis.implied import implied_upgrades
from runners.diagnosis.trials import used_upgrades
from runners.errors import RunnerError
from runners.git.local import LocalRepository
from runners.host import Host
from runners.result import RunResult
from runners.run import run
from runners.source import discovery
from runners.source.pins import KNOWN_RELEASES, root_pins
from runners.source.tree import Tree, ancestors, join
from runners.spec import DEFAULT_ENGINE, Engine, EnvironmentSpec, Patch, RevisionSpec, RunSpec, Upgrade

_T = TypeVar("_T")
_MEMORY_FOR_A_PLAN = 1 << 30  # the aws provider takes about 900 MB


@dataclass(frozen=True, kw_only=True)
class CheckSpec:
    repo: Path
    upgrades: tuple[Upgrade, ...]
    environments: tuple[str, ...] = ()  # folders in `repo`, or names from a scan; by default, all that are affected
    branch: str = "HEAD"
    fixes: tuple[str, ...] = ()  # branches or commits
    engine: Engine | None = None
    workspace: str = ""
    var_files: tuple[str, ...] = ()
    backend_configs: tuple[str, ...] = ()  # files, or KEY=VALUE
    jobs: int | None = None

    @property
    def has_settings(self) -> bool:
        return bool(self.workspace or self.var_files or self.backend_configs)


@dataclass(frozen=True)
class Checked:
    path: str  # relative to the folder that was checked
    environment: EnvironmentSpec
    result: RunResult
    revision: RevisionSpec = field(repr=False)  # what a diagnosis builds on
    advice: Advice = field(default_factory=Advice)
    search: checking.Search = field(default_factory=checking.Search)

    @property
    def subject(self) -> checking.Subject:
        return checking.Subject(self.revision, self.result)


@dataclass(frozen=True)
class Report:
    environments: tuple[Checked, ...]
    notes: tuple[str, ...]  # about the call as a whole


def check(spec: CheckSpec, host: Host, on_count: Callable[[int, int], None] = lambda done, total: None) -> Report:
    repository = LocalRepository.at(spec.repo, host)
    commit, fixes = repository.commit(spec.branch), tuple(map(repository.commit, spec.fixes))
    host.progress("Scanning")
    git.fetch_files(repository.remote, commit, host)
    with git.checkout(repository.remote, commit, host) as folder:
        tree = Tree(folder)
        scan = discovery.scan(tree)
        environments = _environments(spec, tree, scan.environments, repository)
    wanted = RevisionSpec(
        remote=repository.remote,
        branch=commit,
        upgrades=spec.upgrades,
        environments=environments,
        fixes=fixes,
        edit_everything=True,
    )
    implied = implied_upgrades(wanted, host)
    wanted = structs.replace(wanted, upgrades=(*spec.upgrades, *implied))
    patch = revision.build(wanted, host)
    runs = _runs(wanted, patch, named=bool(spec.environments))
    results = _run_all(runs, host, spec.jobs or default_jobs(), on_count)
    checked = (
        Checked(
            posixpath.relpath(f"/{each.environment.path}", f"/{repository.folder}"),
            each.environment,
            result,
            structs.replace(
                wanted,
                upgrades=used_upgrades(wanted.upgrades, each.footprint),
                environments=(each.environment,),
                resolution=patch.resolution,
            ),
        )
        for each, result in zip(runs, results, strict=True)
    )
    notes = [f"The fix moves {each.source} to {each.target}, so that joins the upgrade." for each in implied]
    return Report(tuple(checked), tuple(dict.fromkeys([*notes, *_notes(spec, repository, scan, patch, runs)])))


def diagnose(report: Report, host: Host, jobs: int | None = None) -> Report:
    """The same verdicts, with a diagnosis and a planned suggestion for each group of red ones."""
    groups = checking.groups([each.subject for each in report.environments])
    found = _in_parallel([partial(checking.advise_group, group, host) for group in groups], host, jobs)
    advice = {name: each for group in found for name, each in group.items()}
    advised = (replace(each, advice=advice.get(each.environment.name, Advice())) for each in report.environments)
    return replace(report, environments=tuple(advised))


def find_safe(report: Report, upgrade: Upgrade, budget: int, host: Host, jobs: int | None = None) -> Report:
    tasks = [partial(checking.find_safe, each.subject, upgrade, budget, host) for each in report.environments]
    searches = zip(report.environments, _in_parallel(tasks, host, jobs), strict=True)
    return replace(report, environments=tuple(replace(each, search=search) for each, search in searches))


def default_jobs() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(max(2, os.cpu_count() or 1), memory // _MEMORY_FOR_A_PLAN - 1, 8))


def _environments(
    spec: CheckSpec, tree: Tree, found: Sequence[discovery.Environment], repository: LocalRepository
) -> tuple[EnvironmentSpec, ...]:
    inside = [each for each in found if repository.folder in ancestors(each.path)]
    wanted = spec.environments
    if not wanted and not inside:
        raise RunnerError(
            f"No root was found in the committed files of {spec.repo}. Name its folder with --env; "
            "`lockstep scan` says why a folder is skipped."
        )
    if not wanted and spec.has_settings and len({each.path for each in inside}) > 1:
        raise RunnerError("--var-file, --backend-config and --workspace describe one environment. Name it with --env.")
    chosen = [each for name in wanted for each in _named(name, tree, inside, repository)] if wanted else inside
    specs = (_specified(each, spec, tree) for each in chosen)
    return tuple({each.name: each for each in specs}.values())


def _named(
    name: str, tree: Tree, found: Sequence[discovery.Environment], repository: LocalRepository
) -> list[discovery.Environment]:
    typed = Path(name.strip())
    relative = os.path.relpath(typed.resolve(), repository.top) if typed.is_absolute() else None
    path = tree.resolve(relative or join(repository.folder, str(typed)))
    if matching := [each for each in found if each.path == path] or [each for each in found if each.name == name]:
        return matching
    if not tree.is_folder(path):
        known = f" A scan finds: {', '.join(each.name for each in found[:10])}." if found else ""
        raise RunnerError(f"--env {name} is not a committed folder of the repository, or an environment's name.{known}")
    unproposed = discovery.Environment(
        path=path,
        name="root" if path == "." else path,
        stage=None,
        engine=root_pins(tree, path).engine,
        workspace="",
        var_files=(),
        backend_files=(),
        lock_file=None,
        pins=(),
    )
    return [unproposed]


def _specified(found: discovery.Environment, spec: CheckSpec, tree: Tree) -> EnvironmentSpec:
    """Settings on the command line replace all that a scan guessed, so that the two are never mixed."""
    engine = spec.engine or found.engine
    if engine is None:
        name = root_pins(tree, found.path).engine_name or DEFAULT_ENGINE.name
        engine = Engine(name, KNOWN_RELEASES[name][0])
    settings: CheckSpec | discovery.Environment = spec if spec.has_settings else found
    configs = [config.partition("=") for config in spec.backend_configs]
    return EnvironmentSpec(
        name=("root" if found.path == "." else found.path) if spec.has_settings else found.name,
        path=found.path,
        engine=engine,
        workspace=settings.workspace,
        var_files=settings.var_files,
        backend_files=tuple(f for f, equals, _ in configs if not equals) if spec.has_settings else found.backend_files,
        backend_values=tuple((key, value) for key, equals, value in configs if equals),
    )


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


def _run_all(runs: Sequence[RunSpec], host: Host, jobs: int, on_count: Callable[[int, int], None]) -> list[RunResult]:
    def run_one(spec: RunSpec) -> RunResult:
        return run(spec, replace(host, progress=lambda line: host.progress(f"{spec.environment.name}: {line}")))

    return _in_parallel([partial(run_one, spec) for spec in runs], host, jobs, on_count)


def _in_parallel(
    tasks: Sequence[Callable[[], _T]],
    host: Host,
    jobs: int | None,
    on_count: Callable[[int, int], None] = lambda done, total: None,
) -> list[_T]:
    on_count(0, len(tasks))
    with ThreadPoolExecutor(jobs or default_jobs()) as pool:
        try:
            futures = [pool.submit(task) for task in tasks]
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                on_count(done, len(tasks))
        except BaseException:  # Ctrl-C too: the engines have their own session, and get no signal from the terminal
            host.cancel.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]


def _notes(
    spec: CheckSpec, repository: LocalRepository, scan: discovery.Scan, patch: Patch, runs: Sequence[RunSpec]
) -> Iterator[str]:
    with suppress(RunnerError):  # a bare repository has no status
        if spec.branch == "HEAD" and repository.is_dirty():
            yield "Uncommitted changes were not checked. Commit them to include them."
    for name in os.environ:
        if name == "TF_WORKSPACE" or name.startswith("TF_CLI_ARGS"):
            yield f"{name} was ignored. Use --workspace, --var-file and --backend-config."
    if not spec.environments:
        problems = (each for each in scan.problems if repository.folder in ancestors(each.file))
        yield from (f"{problem.file}:{problem.line}: {problem.message}" for problem in problems)
    yield from patch.notes
    for idle in (each.environment for each in runs if not each.footprint.affected):
        yield f"{idle.name} uses nothing that this upgrade moves. It was planned because it was named."
    errors = "\n".join(each.footprint.error for each in runs)
    yield from (f"{each.file}:{each.line}: {each.message}" for each in patch.conflicts if each.message not in errors)
