"""Putting runs on the queue, starting them, and taking them off. Comparisons' runs share all but the first."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from campaigns import jobs
from campaigns.digests import digest
from campaigns.gate import rows
from campaigns.gate.rows import RolloutRow
from campaigns.models import Campaign, ComparisonRun, Environment, Job, Rollout, RolloutState, Run, bulk
from campaigns.models.run import Blocker, Plan
from campaigns.models.scoped import may_apply_to
from campaigns.models.stage import DEFAULT_QUEUE
from campaigns.models.variable import variables_for
from runners.result import RunResult, Verdict
from runners.spec import EngineOrigin, EnvironmentSpec
from runners.words import listed

_READERS_NAMED = 10
_CONFIRMING = (RolloutState.MERGED, RolloutState.NOTHING_TO_MERGE, RolloutState.CONFIRMED)


def add(campaign: Campaign, rollouts: Iterable[RolloutRow]) -> list[str]:
    """As `add_for`, of rollouts that are loaded. They do not learn of their new runs."""
    return add_for(campaign, Rollout.objects.filter(pk__in=[rollout.pk for rollout in rollouts]))


def add_for(campaign: Campaign, rollouts: QuerySet[Rollout]) -> list[str]:
    """Queues a run for each rollout that takes part and has none under way. Returns their names."""
    idle = rows.to_plan(rollouts.filter(exclusion="").exclude(run__status__in=Run.LIVE))
    if not idle:
        return []
    stages = campaign.stages.select_related("stage").in_bulk()
    idle.sort(key=lambda rollout: (stages[rollout.stage_id].position, rollout.name))
    runs = []
    for rollout in idle:
        settings = msgspec.structs.asdict(rollout.settings) | {"branch": rollout.branch}
        # Such a run is queued with a stand-in, which no page or export may give as its engine.
        if rollout.engine_origin == EngineOrigin.UNKNOWN:
            settings["engine_origin"] = rollout.engine_origin
        runs.append(
            {
                "rollout_id": rollout.pk,
                "inputs_digest": rollout.inputs_digest,
                "name": rollout.name,
                "stage_name": stages[rollout.stage_id].name,
                "settings": settings,
                "confirms": rollout.state in _CONFIRMING,
            }
        )
    ids = bulk.insert(Run, runs, revision_id=campaign.revision_id)
    bulk.update(Rollout, [{"id": rollout.pk, "run_id": pk} for rollout, pk in zip(idle, ids, strict=True)])
    queues = defaultdict(list)
    for rollout, pk in zip(idle, ids, strict=True):
        stage = stages[rollout.stage_id].stage
        queues[stage.queue if stage else DEFAULT_QUEUE].append(pk)
    for queue, queued in queues.items():
        jobs.enqueue(Job.Kind.PLAN, queued, campaign=campaign, queue=queue)
    return [rollout.name for rollout in idle]


def cancel(runs: "QuerySet[Run] | QuerySet[ComparisonRun]", reason: str, kind: Job.Kind = Job.Kind.PLAN) -> int:
    """Cancels the runs. A worker that has one of them finds its lease gone, and ends the engine."""
    live = runs.filter(status__in=Run.LIVE)
    Job.objects.filter(kind=kind, subject_id__in=live.values("pk")).delete()
    return live.update(status=Run.Status.CANCELLED, summary=reason, ended_at=timezone.now())


def begin(run: Plan, environment: Environment) -> EnvironmentSpec:
    """Marks the run as running. Returns its environment with the variables and commands that it has now."""
    variables = environment.repository.variables.filter(may_apply_to(environment))
    spec = environment.spec_for_a_run(variables_for(environment, variables))
    run.status, run.started_at, run.summary = Run.Status.RUNNING, timezone.now(), ""
    run.settings |= {"prepare_command": spec.prepare_command} if spec.prepare_command else {}
    run.settings |= {"terragrunt_version": spec.terragrunt_version} if spec.terragrunt_version else {}
    run.save(update_fields=["status", "started_at", "summary", "settings"])
    return spec


def put_back(runs: "QuerySet[Run] | QuerySet[ComparisonRun]", reason: str) -> None:
    reason = reason.replace("\0", "")
    if runs.filter(status__in=Run.LIVE).update(status=Run.Status.QUEUED, summary=reason):
        runs.only("pk").get().log.create(text=f"{reason}\n")  # the next attempt clears the summary


def take_result(run: Plan, result: RunResult) -> None:
    blockers = [
        Blocker(
            found.fingerprint, found.address, found.action, listed(found.readers, _READERS_NAMED), found.may_be_read_by
        )
        for found in result.caused
        if found.blocks
    ]
    blockers += [
        Blocker(found.fingerprint, ", ".join(found.addresses), found.kind) for found in result.hazards if found.blocks
    ]
    run.status = Run.Status.ERRORED if result.verdict is Verdict.ERROR else Run.Status.FINISHED
    run.ended_at = timezone.now()
    run.verdict, run.passes = result.verdict, result.passes
    run.summary = (result.error or result.summary).replace("\0", "")
    run.findings_digest = digest(
        result.verdict is Verdict.ERROR,
        sorted((found.address, found.action, found.fingerprint) for found in result.caused),
        sorted((found.kind, found.fingerprint) for found in result.hazards),
        *sorted({reader for found in result.caused for reader in found.readers}),  # a waiver knew of no other
    )
    run.blocking = msgspec.to_builtins(blockers)
    run.content = msgspec.json.encode(result).decode()
    run.save()
