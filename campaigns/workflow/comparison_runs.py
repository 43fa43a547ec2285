"""The life of a comparison's run, and of its diagnosis."""

from django.conf import settings

from campaigns import jobs
from campaigns.audit import chain
from campaigns.digests import digest
from campaigns.models import Comparison, ComparisonDiagnosis, ComparisonRun, Environment, Job, Run
from campaigns.workflow.steps import comparison_runs, comparisons, engines, reads
from campaigns.workflow.steps import runs as run_steps
from campaigns.workflow.transaction import change
from runners.diagnosis.advice import Advice
from runners.diagnosis.grouping import group_digest, needs_diagnosis
from runners.result import RunResult
from runners.spec import EnvironmentSpec, RunSpec


def start(run_id: int) -> RunSpec | None:
    """Marks the run as running and says what to plan. None if it is no longer wanted."""
    with change():
        run = _live_run(run_id)
        environment = _environment_as_built(run) if run else None
        if run is None or environment is None:
            return None
        spec = run_steps.begin(run, environment)
    return run_spec(run, spec)


def run_spec(run: ComparisonRun, environment: EnvironmentSpec) -> RunSpec:
    return RunSpec(
        remote=run.comparison.repository.remote(),
        base_commit=run.base_commit,
        changes=run.all_changes(),
        upgrades=run.targets(),
        environment=environment,
        footprint=run.footprint(),
    )


def put_back(run_id: int, reason: str) -> None:
    run_steps.put_back(ComparisonRun.objects.filter(pk=run_id), reason)


def fail(run_id: int, message: str) -> None:
    finish(run_id, RunResult.failure(message))


def finish(run_id: int, result: RunResult) -> None:
    with change():
        run = _live_run(run_id)
        environment = _environment_as_built(run) if run else None
        if run is None or environment is None:
            return
        comparison = run.comparison
        if result.engine and (reason := engines.learn(run, environment, result, is_current=True)):
            if Environment.objects.filter(pk=environment.pk).exclude(edition=run.edition).exists():
                comparisons.retire(comparison.runs.filter(pk=run.pk), f"{reason} A new run plans with it.")
                return
            result = RunResult.failure(f"{reason} Correct the environment's engine, and plan again.")
        reads.add_sensitive_outputs((environment.pk, name) for name in result.sensitive_outputs)
        run_steps.take_result(run, result)
        chain.record(
            "comparison.planned",
            comparison,
            environment=environment,
            run=run.pk,
            verdict=run.verdict,
            passes=run.passes,
            summary=run.summary,
            result=digest(run.content),
        )
        _request_diagnosis(run, environment, result)
        is_last = not comparison.current_runs().filter(status__in=Run.LIVE).exists()
        if is_last and comparison.state == Comparison.State.PLANNING:
            comparison_runs.settle(comparison)


def _live_run(run_id: int) -> ComparisonRun | None:
    runs = ComparisonRun.objects.select_related("comparison", "environment__stage").defer("comparison__stored_survey")
    return runs.filter(pk=run_id, status__in=Run.LIVE).first()


def _environment_as_built(run: ComparisonRun) -> Environment | None:
    """None if it has changed or gone since. The run is then replaced."""
    if run.environment and run.environment.edition == run.edition:
        return run.environment
    reason = f"The settings of {run.name} changed."
    comparisons.retire(ComparisonRun.objects.filter(pk=run.pk), reason)
    comparisons.rebuild(run.comparison, reason)
    return None


def _request_diagnosis(run: ComparisonRun, environment: Environment, result: RunResult) -> None:
    if not settings.SUGGEST or not needs_diagnosis(result):
        return
    queue = comparison_runs.queue_of(environment)
    group = digest(run.base_commit, run.patch_id, queue, group_digest(result, environment.path, environment.engine))
    run.diagnosis, is_new = run.comparison.diagnoses.get_or_create(group_digest=group, reusable=True)
    run.save(update_fields=["diagnosis"])
    if is_new:
        jobs.enqueue(Job.Kind.DIAGNOSE_HEAD, [run.diagnosis.pk], queue=queue)


def store_diagnosis(diagnosis_id: int, advice: Advice) -> None:
    with change():
        if diagnosis := ComparisonDiagnosis.objects.filter(pk=diagnosis_id).first():
            diagnosis.take(advice)
            chain.record("comparison.diagnosed", diagnosis.comparison, **diagnosis.outcome())
            comparisons.report(diagnosis.comparison)


def fail_diagnosis(diagnosis_id: int, message: str) -> None:
    store_diagnosis(diagnosis_id, Advice(notes=(f"The diagnosis could not be finished: {message}",)))
