"""Storing what a scan found, and reacting when a branch moves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import Func, QuerySet, TextField, Value
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from campaigns import jobs
from campaigns.audit import chain
from campaigns.digests import digest
from campaigns.models import Environment, Job, Pin, Repository, Stage, bulk
from campaigns.workflow import versions
from campaigns.workflow.steps import abandoned, branches, comparisons, output_changes, pull_requests, reads
from campaigns.workflow.steps import revisions as revision_steps
from campaigns.workflow.transaction import change
from runners.source import discovery
from runners.source.engine_entries import VersionEntry
from runners.source.moves import Known
from runners.source.pins import RootPins
from runners.source.states import State
from runners.spec import TERRAGRUNT, Engine, EngineOrigin, RootKind, UpgradeKind, stand_in_engine
from runners.words import listed

_SETTINGS = (
    "name",
    "stage",
    "corrected",
    "path",
    "branch",
    "workspace",
    "var_files",
    "backend_files",
    "backend_values",
)
_FINDINGS = (
    *("missing", "missing_because", "unreadable", "pins_digest", "state_digest", "state_is_complete"),
    *("discovery_digest", "committed_files", "lock_file", "engine", "engine_origin", "engine_place"),
    *("kind", "stack_file", "terragrunt_version", "terragrunt_place", "unit", "reads_digest"),
)
_DECIDING = frozenset({"engine", "kind", "stack_file", "terragrunt_version"})  # findings that decide how it is planned
_cached_digest = lru_cache(maxsize=16)(digest)  # a reading asks for the same one several times
_NO_STATES = reads.Found()


@dataclass(frozen=True)
class Reading:
    """What a scan found of an environment that was known."""

    known: Known
    root: RootPins | None = None  # None if it is missing
    described: discovery.Environment | None = None  # its root, for the kind and what goes with that
    missing_because: str = ""
    claims: frozenset[str] = frozenset()  # the discovery digests of the proposals that are this environment
    discovery_digest: str | None = None  # None keeps what is stored, as for the files
    committed_files: tuple[str, ...] | None = None
    states: reads.Found = _NO_STATES


class Row(NamedTuple):
    """An environment's columns as text, which is far cheaper to load and compare than its model."""

    name: str
    settings: str  # those that a person can set, and that a scan goes by
    findings: str  # the others that a scan writes


@dataclass(frozen=True, kw_only=True)
class Scanned:
    url: str
    base_branch: str
    heads: dict[str, str]
    seen_at: datetime  # just before the heads were asked for
    rows: dict[int, Row]  # as they were when the scan began
    readings: dict[int, Reading]
    outdated: set[int]  # the rows that differed from their readings
    new: list[discovery.Environment]
    new_states: dict[str, reads.Found] = field(default_factory=dict)  # by each one's name
    problems: list[discovery.Problem]
    addresses: dict[tuple[str, str], str]  # where to ask for each provider's and module's versions


def known_environments(repository: Repository) -> tuple[list[Environment], dict[int, Row]]:
    known = list(_with_text(repository).prefetch_related("stage"))
    return known, {each.pk: Row(each.name, each.settings_text, each.findings_text) for each in known}


def is_outdated(environment: Environment, reading: Reading) -> bool:
    seen = _read_columns(environment, reading) | {"name": reading.known.name}
    return any(getattr(environment, name) != value for name, value in seen.items())


def store(repository_id: int, scanned: Scanned) -> None:
    with change():
        repository = Repository.objects.filter(pk=repository_id, url=scanned.url).first()
        if repository is None or repository.base_branch not in ("", scanned.base_branch):
            return
        columns = _with_text(repository).order_by().values_list("pk", "name", "settings_text", "findings_text")
        rows = {pk: Row(*rest) for pk, *rest in columns}
        differing = {pk for pk, row in rows.items() if row != scanned.rows.get(pk)}
        if rows.keys() != scanned.rows.keys() or any(
            rows[pk].settings != scanned.rows[pk].settings for pk in differing
        ):
            jobs.enqueue(Job.Kind.SCAN, [repository.pk])  # storing this one would undo what a person just saved
            return
        names = {row.name for row in rows.values()}
        changed = _refresh(repository.environments.filter(pk__in=scanned.outdated | differing), scanned.readings, names)
        added = _add(repository, scanned, names)
        repository.base_branch, repository.scanned_heads = scanned.base_branch, scanned.heads
        repository.scanned_at, repository.scan_error = timezone.now(), ""
        repository.seen_at = scanned.seen_at
        repository.problems = [asdict(problem) for problem in scanned.problems]
        repository.save()
        chain.record("repository.scanned", repository, heads=scanned.heads, added=[found.name for found in added])
        touched = [*changed, *added]
        revision_steps.settings_changed(
            Environment.objects.filter(pk__in=[environment.pk for environment in touched]),
            f"A scan found a change to {listed(environment.name for environment in touched)}.",
        )
        pull_requests.follow(repository)  # other branches may have environments now
        comparisons.follow(repository)
        abandoned.follow(repository)
        branches.follow(repository, scanned.heads)
        in_use = repository.environments.listed().order_by().values_list("engine", flat=True).distinct()
        engines = {Engine.parse(engine).name for engine in in_use}
        tools = {(UpgradeKind.ENGINE.value, name): name for name in engines}
        if repository.environments.listed().filter(kind=RootKind.TERRAGRUNT).exists():
            tools[UpgradeKind.TERRAGRUNT.value, TERRAGRUNT] = TERRAGRUNT
        versions.track(repository, scanned.addresses | tools)


def _with_text(repository: Repository) -> QuerySet[Any]:
    return repository.environments.listed().annotate(settings_text=_text(_SETTINGS), findings_text=_text(_FINDINGS))


def _text(columns: Iterable[str]) -> Func:
    """Django's `Concat` nests its parts, deeper than SQLite can parse."""
    parts = [Coalesce(Cast(name, TextField()), Value(""), output_field=TextField()) for name in columns]
    return Func(*parts, template="(%(expressions)s)", arg_joiner=" || '\x1f' || ", output_field=TextField())


def discovery_digest(found: Known | discovery.Environment) -> str:
    return _cached_digest(found.path, found.workspace, found.var_files, found.backend_files)


def _refresh(known: Iterable[Environment], readings: Mapping[int, Reading], names: set[str]) -> list[Environment]:
    """Writes only what differs, since every other change waits meanwhile. Returns those whose settings changed.

    `names` are all those in use, and are kept up to date.
    """
    changed, repinned, reread = [], [], []
    for environment in known:
        reading = readings[environment.pk]
        seen = _read_columns(environment, reading)
        if reading.known.name not in names:
            names.remove(environment.name)
            names.add(reading.known.name[:300])
            seen["name"] = reading.known.name[:300]
        news = {name: value for name, value in seen.items() if getattr(environment, name) != value}
        if not news:
            continue
        before = {name: getattr(environment, name) for name in news}
        Environment.objects.filter(pk=environment.pk).update(**news)
        for name, value in news.items():
            setattr(environment, name, value)
        if "pins_digest" in news:
            repinned.append((environment, reading.root.pins if reading.root else ()))
        if "reads_digest" in news:
            reread.append((environment, reading.states))
        is_recorded = _record(environment, before)
        if is_recorded or not _DECIDING.isdisjoint(news) or news.get("engine_origin") == EngineOrigin.UNKNOWN:
            changed.append(environment)
    _replace_pins(repinned)
    _replace_reads(reread)
    return changed


def _read_columns(environment: Environment, reading: Reading) -> dict[str, object]:
    known, root = reading.known, reading.root
    seen: dict[str, object] = {
        "path": known.path,
        "var_files": list(known.var_files),
        "backend_files": list(known.backend_files),
        "missing": root is None,
        "missing_because": reading.missing_because,
        "unreadable": _in_words(root.unreadable if root else None),
        "pins_digest": _digest(root.pins if root else ()),
        "reads_digest": reading.states.digest(environment.branch, environment.workspace),
        **_state_columns(known.state),
    }
    if reading.discovery_digest is not None:
        seen["discovery_digest"] = reading.discovery_digest
    if reading.committed_files is not None:
        seen["committed_files"] = list(reading.committed_files)
    if root:
        seen["lock_file"] = root.lock_file or ""
        seen |= _engine_columns(environment, root, root.engine_entries)
    if reading.described:
        seen |= _kind_columns(environment, reading.described)
    return seen


def _record(environment: Environment, before: Mapping[str, object]) -> bool:
    """Records what changed of where the environment is. `before` has the old value of each changed column."""
    moved = [name for name in ("name", "path", "var_files", "backend_files") if name in before]
    if moved:
        changes = {name: getattr(environment, name) for name in moved}
        chain.record("environment.changed", environment, changes=changes, before={name: before[name] for name in moved})
    has_another_backend = bool(before.get("state_digest"))
    if has_another_backend:
        chain.record("environment.backend_changed", environment)
    if "missing" in before and environment.missing:
        chain.record("environment.missing", environment, reason=environment.missing_because)
    elif "missing" in before:
        chain.record("environment.found", environment)
    return bool(moved) or has_another_backend or "missing" in before


def _add(repository: Repository, scanned: Scanned, taken: set[str]) -> list[Environment]:
    stages = {stage.name: stage for stage in Stage.objects.all()}
    added, states = [], []
    for proposal in scanned.new:
        states.append(scanned.new_states.get(proposal.name, _NO_STATES))
        name = free_name(proposal.name[:290], taken)
        taken.add(name)
        environment = Environment(
            repository=repository,
            name=name,
            stage=stages.get(proposal.stage or ""),
            path=proposal.path,
            workspace=proposal.workspace,
            var_files=list(proposal.var_files),
            backend_files=list(proposal.backend_files),
            committed_files=[*proposal.var_files, *proposal.backend_files],
            lock_file=proposal.lock_file or "",
            unreadable=_in_words(proposal.unreadable),
            discovery_digest=discovery_digest(proposal),
            pins_digest=_digest(proposal.pins),
            reads_digest=states[-1].digest("", proposal.workspace),
            **_state_columns(proposal.state),
        )
        for column, value in (_engine_columns(environment, proposal) | _kind_columns(environment, proposal)).items():
            setattr(environment, column, value)
        added.append((environment, proposal.pins))
    created = Environment.objects.bulk_create(environment for environment, _ in added)
    _replace_pins(added)
    _replace_reads(list(zip(created, states, strict=True)))
    return created


def _replace_reads(found: list[tuple[Environment, reads.Found]]) -> None:
    reads.replace_scanned(found)
    if readers := [environment.pk for environment, each in found if each.reads]:
        output_changes.name_new_readers(readers)


def free_name(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def _state_columns(state: State | None) -> dict[str, object]:
    return {"state_digest": state.digest, "state_is_complete": state.is_complete} if state else {}


def _in_words(problem: discovery.Problem | None) -> str:
    return f"{problem.file}:{problem.line}" if problem else ""


def _engine_columns(
    environment: Environment, found: RootPins | discovery.Environment, entries: Sequence[VersionEntry] = ()
) -> dict[str, str]:
    """What a scan may say of the engine. A person's word stands, and so does a run's unless a file says otherwise."""
    # Every run asks HCP Terraform again, whose version outranks a file's.
    if environment.engine_origin in (EngineOrigin.SETTING, EngineOrigin.SERVICE):
        return {}
    if found.engine:
        return {"engine": str(found.engine), "engine_origin": EngineOrigin.FILE, "engine_place": found.engine_place}
    is_admitted = all(entry.admits(Engine.parse(environment.engine)) for entry in entries)
    if is_admitted and environment.engine_origin not in (EngineOrigin.FILE, EngineOrigin.UNKNOWN):
        return {}
    is_of_another_kind = found.engine_name not in (None, Engine.parse(environment.engine).name)
    engine = str(stand_in_engine(found.engine_name)) if is_of_another_kind else environment.engine
    return {"engine": engine, "engine_origin": EngineOrigin.UNKNOWN, "engine_place": ""}


def _kind_columns(environment: Environment, found: discovery.Environment) -> dict[str, object]:
    columns: dict[str, object] = {"kind": found.kind.value, "stack_file": found.stack_file, "unit": {}}
    is_unit = found.kind is RootKind.TERRAGRUNT
    if is_unit:
        columns["unit"] = {
            "includes": list(found.includes),
            "dependencies": list(found.dependencies),
            "unknowns": [each.without_kind() for each in found.unknowns],
        }
    if not (is_unit and environment.terragrunt_is_set):
        columns |= {"terragrunt_version": found.terragrunt_version, "terragrunt_place": found.terragrunt_place}
    return columns


def _replace_pins(found: Sequence[tuple[Environment, Sequence[discovery.Pin]]]) -> None:
    Pin.objects.filter(environment__in=[environment.pk for environment, _ in found]).delete()
    bulk.insert(Pin, [{"environment_id": each.pk, **_columns(pin)} for each, pins in found for pin in pins])


def _digest(pins: Sequence[discovery.Pin]) -> str:
    return digest([_columns(pin) for pin in pins])


def _columns(pin: discovery.Pin) -> dict[str, object]:
    return {
        "kind": pin.kind,
        "source": pin.source,
        "constraint": pin.constraint,
        "locked": pin.locked or "",
        "hashes": pin.hashes,
        "file": pin.file,
        "line": pin.line,
    }
