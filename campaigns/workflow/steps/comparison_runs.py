"""Giving a comparison its runs, and its verdict from theirs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from campaigns import jobs
from campaigns.digests import digest
from campaigns.models import Comparison, ComparisonRun, Document, Environment, Job, Stage
from campaigns.models.stage import DEFAULT_QUEUE
from campaigns.workflow.steps import comparisons
from runners.proposals import Gap
from runners.spec import EngineOrigin, FileChange, Footprint, Upgrade
from runners.words import counted, listed

State = Comparison.State


@dataclass(frozen=True)
class Wanted:
    """An affected environment, as it was when the build read it."""

    environment: Environment
    footprint: Footprint
    upgrades: tuple[Upgrade, ...]

    @property
    def inputs_digest(self) -> str:
        return digest(self.footprint, self.upgrades, self.environment.pk, self.environment.edition)


def queue_of(environment: Environment) -> str:
    return environment.stage.queue if environment.stage else DEFAULT_QUEUE


def replace(comparison: Comparison, wanted: Sequence[Wanted], changes: tuple[FileChange, ...]) -> None:
    """Keeps the runs whose inputs are the same, and queues the others."""
    by_inputs = {each.inputs_digest: each for each in wanted}
    current = comparison.current_runs()
    comparisons.retire(current.exclude(inputs_digest__in=by_inputs), "What it planned has changed.")
    kept = set(current.values_list("inputs_digest", flat=True))
    missing = [each for inputs, each in by_inputs.items() if inputs not in kept]
    if not missing:
        return
    missing.sort(key=lambda each: each.environment.stage.position if each.environment.stage else 0)
    patch = Document.of(changes).store()
    runs = ComparisonRun.objects.bulk_create(_run(comparison, each, patch) for each in missing)
    queues = defaultdict(list)
    for each, run in zip(missing, runs, strict=True):
        queues[queue_of(each.environment)].append(run.pk)
    for queue, ids in queues.items():
        jobs.enqueue(Job.Kind.PLAN_HEAD, ids, queue=queue)


def _run(comparison: Comparison, wanted: Wanted, patch: Document) -> ComparisonRun:
    environment = wanted.environment
    settings = {name: getattr(environment, name) for name in Environment.SETTINGS} | {"branch": comparison.branch}
    if not environment.engine_is_known:
        settings["engine_origin"] = EngineOrigin.UNKNOWN
    return ComparisonRun(
        comparison=comparison,
        environment=environment,
        edition=environment.edition,
        name=environment.name,
        stage_name=environment.stage.name if environment.stage else "",
        settings=settings,
        inputs_digest=wanted.inputs_digest,
        base_commit=comparison.base_commit,
        patch=patch,
        stored_footprint=msgspec.json.encode(wanted.footprint).decode(),
        upgrades=msgspec.to_builtins(wanted.upgrades),
    )


def settle(comparison: Comparison) -> None:
    """Stores the verdict of a comparison that is built and may be planned."""
    runs = list(comparison.current_runs().only("name", "status", "passes", "comparison"))
    state, summary = _verdict(runs, comparison.survey().gaps)
    is_new_green = state in Comparison.GREEN and comparison.state != state
    if is_new_green and Job.objects.filter(kind=Job.Kind.RECHECK, subject_id=comparison.pk).exists():
        state, summary = State.PLANNING, "Checking whether a change of its base or its settings matters."
    comparison.due_at = min(expiries(comparison).values()) if state == State.PASSES else None
    comparison.save(update_fields=["due_at"])
    comparisons.move(comparison, state, summary)


def _verdict(runs: Sequence[ComparisonRun], gaps: Sequence[Gap]) -> tuple[Comparison.State, str]:
    environments = counted(len(runs), "environment")
    if any(run.is_live for run in runs):
        return State.PLANNING, f"Planning {environments}."
    if failing := [run.name for run in runs if not run.passes]:
        return State.FAILS, f"Does not pass in {len(failing):,} of {environments}: {listed(failing)}."
    if gaps:
        return State.FAILS, f"It bears on {listed(gap.path for gap in gaps)}, which no environment plans."
    if runs:
        return State.PASSES, f"Passes in {environments}."
    return State.UNAFFECTED, "It affects no environment."


def expiries(comparison: Comparison) -> dict[int, datetime]:
    """When each run that has ended becomes too old for its stage."""
    usual = Stage().max_run_age_hours
    ended = comparison.current_runs().values_list("pk", "ended_at", "environment__stage__max_run_age_hours")
    return {pk: at + timedelta(hours=hours or usual) for pk, at, hours in ended if at}


def follow_stage(stage: Stage) -> None:
    """Its plans may now expire sooner, or later."""
    runs = ComparisonRun.objects.filter(is_current=True, environment__stage=stage)
    for comparison in comparisons.kept_current().filter(state=State.PASSES, pk__in=runs.values("comparison")):
        comparison.due_at = min(expiries(comparison).values())
        comparison.save(update_fields=["due_at"])
