"""The life of a run."""

from collections.abc import Collection

import msgspec

from campaigns.access import Action
from campaigns.audit import chain
from campaigns.digests import digest
from campaigns.errors import Refused
from campaigns.gate.facts import Facts
from campaigns.models import Campaign, Rollout, RolloutState, Run, User
from campaigns.workflow import diagnoses
from campaigns.workflow.steps import confirmations, engines, output_changes, progress, reads, rule_advice
from campaigns.workflow.steps import revisions as revision_steps
from campaigns.workflow.steps import runs as run_steps
from campaigns.workflow.transaction import campaign_attempt, change
from runners.result import RunResult
from runners.spec import RunSpec, WholePatch


def plan_again(campaign: Campaign, rollout_ids: Collection[int], *, by: User) -> None:
    with campaign_attempt("plan", campaign, by, Action.OPERATE):
        facts = _current_facts(campaign)
        rollouts = [rollout for rollout in facts.rollouts if rollout.pk in rollout_ids]
        rollouts = [rollout for rollout in rollouts if rollout.state != RolloutState.OVERTAKEN]
        # Their failure is part of the revision, so another run of it would only repeat the message.
        unbuilt = [rollout for rollout in rollouts if rollout.error and not (rollout.run and rollout.run.is_live)]
        queued = run_steps.add(campaign, [rollout for rollout in rollouts if not rollout.error])
        if unbuilt:
            Rollout.objects.filter(pk__in=[rollout.pk for rollout in unbuilt]).update(run=None)
            revision_steps.request(campaign, f"{by} asked to plan {unbuilt[0]} again.")
        if not queued and not unbuilt:
            raise Refused("There is nothing to plan: those environments are excluded, overtaken or being planned.")
        chain.record("runs.requested", campaign, by=by, environments=[*queued, *map(str, unbuilt)])


def plan_all_stages(campaign: Campaign, *, by: User) -> None:
    """Gives early warning from later stages. It opens no gate."""
    with campaign_attempt("plan all stages", campaign, by, Action.OPERATE):
        facts = _current_facts(campaign)
        waiting = [rollout for rollout in facts.rollouts if rollout.is_waiting]
        queued = run_steps.add(campaign, [each for each in waiting if not each.run_stands or each.was_cancelled])
        chain.record("runs.requested", campaign, by=by, environments=queued)


def cancel(run: Run, *, by: User) -> None:
    campaign = run.rollout.campaign
    with campaign_attempt("cancel a run", campaign, by, Action.OPERATE):
        if not run_steps.cancel(Run.objects.filter(pk=run.pk), f"Cancelled by {by}."):
            raise Refused("That run has ended already.")
        chain.record("run.cancelled", run, by=by, campaign=campaign, environment=run.rollout.environment)
        progress.advance(campaign.pk)


def start(run_id: int) -> RunSpec | None:
    """Marks the run as running and says what to plan. None if it is no longer wanted."""
    with change():
        run = _live_run(run_id)
        if run is None:
            return None
        rollout, environment = run.rollout, run.rollout.environment
        if not rollout.is_current:
            run_steps.cancel(Run.objects.filter(pk=run.pk), "The environment's settings changed.")
            return None
        spec = run_steps.begin(run, environment)
        remote = environment.repository.remote()
    patch, footprint = run.patch(), run.footprint()
    return RunSpec(
        remote=remote,
        base_commit=patch.base_commit,
        # A confirming plan is of the branch as it is, even where a fix has been deleted from it.
        changes=() if run.confirms else patch.changes(footprint.files),
        upgrades=run.revision.targets(),
        environment=spec,
        footprint=msgspec.structs.replace(footprint, files=()) if run.confirms else footprint,
    )


def whole_patch(run_id: int) -> WholePatch | None:
    """What the run's upgraded side holds. Its spec has only the changes that its environment is known to read."""
    run = Run.objects.select_related("revision").defer("content", "revision__dropped").get(pk=run_id)
    if run.confirms:
        return None
    patch = run.patch()
    return WholePatch(patch.digest, patch.changes)


def put_back(run_id: int, reason: str) -> None:
    run_steps.put_back(Run.objects.filter(pk=run_id), reason)


def fail(run_id: int, message: str) -> None:
    finish(run_id, RunResult.failure(message))


def finish(run_id: int, result: RunResult) -> None:
    with change():
        run = _live_run(run_id)
        if run is None:
            return
        rollout = run.rollout
        if result.engine and (reason := engines.learn(run, rollout.environment, result, is_current=rollout.is_current)):
            run_steps.cancel(Run.objects.filter(pk=run.pk), f"{reason} A new run plans with it.")
            return
        reads.add_sensitive_outputs((rollout.environment_id, name) for name in result.sensitive_outputs)
        result = output_changes.for_readers(run, result)
        run_steps.take_result(run, result)
        chain.record(
            "run.ended",
            run,
            campaign=rollout.campaign,
            environment=rollout.environment,
            verdict=run.verdict,
            passes=run.passes,
            summary=run.summary,
            result=digest(run.content),
        )
        diagnoses.request(run, result)
        if not run.passes:
            rule_advice.follow(rollout.campaign)
        output_changes.follow(run, result)
        if run.confirms and output_changes.may_confirm(run):
            confirmations.judge(run, result)
        # Only a stage's last run can change what happens next.
        if not Run.objects.filter(rollout__stage=rollout.stage_id, status__in=Run.LIVE).exists():
            progress.advance(rollout.campaign_id)


def _live_run(run_id: int) -> Run | None:
    related = ("revision", "rollout__campaign", "rollout__environment__repository")
    large = ("revision__dropped", "rollout__environment__repository__problems")
    return Run.objects.select_related(*related).defer(*large).filter(pk=run_id, status__in=Run.LIVE).first()


def _current_facts(campaign: Campaign) -> Facts:
    if campaign.revising_because:
        raise Refused("Wait for the new revision. It plans the open stage by itself.")
    return Facts.load(campaign.pk)
