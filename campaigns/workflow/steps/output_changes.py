"""Following a changed output from the plan that shows it until it is applied, and what that means for its readers."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db.models import Max, Q, QuerySet
from msgspec.structs import replace

from campaigns.audit import chain
from campaigns.gate import links, read_facts, read_order
from campaigns.gate.outline import Outline
from campaigns.models import Campaign, Delivery, Environment, OutputChange, Passage, Read, Rollout, RolloutState, Run
from campaigns.workflow.steps import reads
from campaigns.workflow.steps import runs as run_steps
from runners.result import Action, RunResult, Verdict
from runners.verdict.after_outputs import with_new_entries_caused, with_stopped_entries_caused
from runners.words import listed

_UNCONFIRMED = (RolloutState.MERGED, RolloutState.NOTHING_TO_MERGE)
_MOST_NAMED = 5
_UNPLACED = "Its files and settings do not say where its state is, so Lockstep cannot name all who read its outputs."


def for_readers(run: Run, result: RunResult) -> RunResult:
    """The result as it is stored: with what changed outputs caused in it, and who reads those that it changes."""
    if result.verdict is Verdict.ERROR:
        return result
    environment = run.rollout.environment
    if reads.replace_planned(environment, result.reads):
        name_new_readers([environment.pk])
    if changes := list(_read_by(run.rollout).filter(settled_after_run__lt=run.pk)):
        run.planned_after.add(*changes)
    if not run.confirms:
        result = _still_stopped(run, _after(changes, run, result))
    return _with_readers(environment, result) if _changed_outputs(result) else result


def judged_like(run: Run, result: RunResult) -> RunResult:
    """A plan of a fix or of another release, with what changed outputs caused in it, as they did in the run."""
    return _still_stopped(run, _after(list(run.planned_after.order_by("pk")), run, result))


def _read_by(reader: Rollout) -> QuerySet[OutputChange]:
    """The changes in its campaign or fleet that it reads, or may."""
    changes = _around(reader.campaign).exclude(rollout=reader)
    if not changes.exists():
        return changes.none()
    own = reader.environment.reads.all()
    problems = set(links.unmatched(own).values_list("problem", flat=True))
    if not any(problems):
        is_read = Q(rollout__environment__in=links.matched(own).values("writer"))
        may_be_read = Q(rollout__environment__in=links.unplaced(Environment.objects.all())) if problems else Q()
        changes = changes.filter(is_read | may_be_read)
    return changes.select_related("rollout__environment__repository").order_by("pk")


def _around(campaign: Campaign) -> QuerySet[OutputChange]:
    if campaign.fleet_id:
        return OutputChange.objects.filter(rollout__campaign__fleet=campaign.fleet_id)
    return OutputChange.objects.filter(rollout__campaign=campaign)


def _after(changes: Sequence[OutputChange], run: Run, result: RunResult) -> RunResult:
    if not changes:
        return result
    before = min(change.unapplied_at for change in changes)
    runs = run.rollout.runs.filter(status=Run.Status.FINISHED, confirms=False, ended_at__lte=before)
    earlier = runs.order_by("pk").last()
    here = run.rollout.environment
    outputs = listed(f"{listed(each.outputs)} of {_label(each.rollout.environment, here)}" for each in changes)
    result = with_new_entries_caused(result, earlier.result() if earlier else None, outputs)
    return replace(result, notes=(*result.notes, f"This plan was made after the change to {outputs} had settled."))


def _still_stopped(run: Run, result: RunResult) -> RunResult:
    """What a changed output caused outlasts its campaign, until the reader is promoted with it under a waiver."""
    if not result.preexisting:
        return result
    environment = run.rollout.environment_id
    runs = Run.objects.filter(rollout__environment=environment, planned_after__isnull=False, confirms=False)
    last = runs.exclude(rollout=run.rollout_id).order_by("pk").last()
    stopped = last.result() if last else None
    if last is None or stopped is None:
        return result
    if Passage.objects.filter(rollout__environment=environment, run__gte=last.pk).exists():
        return result
    return with_stopped_entries_caused(result, stopped, f"campaign {last.rollout.campaign_id}")


def _with_readers(environment: Environment, result: RunResult) -> RunResult:
    possible = listed((_label(reader, environment) for reader in links.possible_readers_of(environment)), _MOST_NAMED)
    named = {"readers": _readers(environment), "may_be_read_by": possible}
    caused = tuple(replace(each, **named) if each.action is Action.OUTPUT else each for each in result.caused)
    is_unplaced = links.unplaced(Environment.objects.filter(pk=environment.pk)).exists()
    return replace(result, caused=caused, notes=(*result.notes, _UNPLACED) if is_unplaced else result.notes)


def _readers(environment: Environment) -> tuple[str, ...]:
    return tuple(_label(reader, environment) for reader in links.readers_of(environment))


def name_new_readers(environment_ids: Collection[int]) -> None:
    """Plans a writer again if one of these has turned out to read it, so that nobody waives its outputs unwarned."""
    unpromoted = Rollout.objects.filter(
        pk__in=OutputChange.objects.filter(settled_after_run=None).values("rollout"),
        environment__in=links.matched(Read.objects.filter(environment__in=environment_ids)).values("writer"),
        campaign__status=Campaign.Status.OPEN,
        state=RolloutState.WAITING,
        run__status=Run.Status.FINISHED,
    )
    for writer in unpromoted.select_related("campaign", "run", "environment__repository"):
        result = writer.run.result() if writer.run else None
        outputs = [each for each in result.caused if each.action is Action.OUTPUT] if result else []
        if outputs and not set(_readers(writer.environment)) <= set(outputs[0].readers):
            run_steps.add_for(writer.campaign, Rollout.objects.filter(pk=writer.pk))


def _label(environment: Environment, seen_from: Environment) -> str:
    is_here = environment.repository_id == seen_from.repository_id
    return links.label(environment.name, environment.repository.name, is_here=is_here)


def _changed_outputs(result: RunResult) -> list[str]:
    return [finding.address for finding in result.caused if finding.action is Action.OUTPUT]


def follow(run: Run, result: RunResult) -> None:
    """Opens or settles the change to a writer's outputs."""
    if result.verdict is Verdict.ERROR:
        return
    rollout = run.rollout
    change = rollout.output_changes.filter(settled_after_run=None).first()
    if outputs := [] if run.confirms else _changed_outputs(result):
        # Once an earlier target is delivered, a plan no longer shows that its outputs are unapplied.
        if not (change and _delivered_at(change)):
            change = change or OutputChange(rollout=rollout)
            change.unapplied_at = run.started_at or run.created_at
        change.outputs = outputs
        change.save()
    elif change and _is_over(change, run, result):
        _settle(change, run)


def _is_over(change: OutputChange, run: Run, result: RunResult) -> bool:
    """Whether it is applied, or has left the upgrade.

    That is sooner than it is confirmed, which in a cycle each environment would wait for from the other.
    """
    # What an earlier target put on the branch is in both sides' plans until it is applied.
    pending = {each.address for each in (*result.caused, *result.preexisting)}.intersection(change.outputs)
    if not run.confirms:
        return not pending
    passed = run.rollout.passage.run
    promoted = passed.result() if passed else None
    if promoted is None or promoted.state_fingerprint != result.state_fingerprint:
        return False
    # Some outputs are in every plan, as the time is. For those, it is enough that the state was written.
    is_written = promoted.state_serial != result.state_serial
    return not pending or (is_written and pending <= {each.address for each in promoted.preexisting})


def _delivered_at(change: OutputChange) -> datetime | None:
    """When a promotion first let it out. What a delivery had yet to put on the branch was not applied then."""
    deliveries = Delivery.objects.filter(
        promotion__stage__campaign=change.rollout.campaign_id, promotion__created_at__gte=change.unapplied_at
    )
    found = deliveries.order_by("pk").values_list("promotion__created_at", "carries")
    return next((at for at, carries in found if change.rollout_id in carries), None)


def _settle(change: OutputChange, run: Run) -> None:
    change.unapplied_at = _delivered_at(change) or change.unapplied_at
    change.settled_after_run = Run.objects.aggregate(last=Max("pk"))["last"]
    change.save()
    rollout = run.rollout
    chain.record(
        "outputs.settled",
        rollout,
        campaign=rollout.campaign,
        environment=rollout.environment,
        outputs=change.outputs,
        run=run.pk,
    )


def may_confirm(run: Run) -> bool:
    """Whether this plan comes after its own change, and after every one that it reads and that is on its way."""
    if run.rollout.output_changes.filter(settled_after_run=None).exists():
        return False
    changes = _read_by(run.rollout)
    on_its_way = changes.filter(
        Q(rollout__state__in=_UNCONFIRMED)
        | Q(rollout__state=RolloutState.PROMOTED, rollout__passage__delivery__isnull=False),
        Q(rollout__campaign=run.rollout.campaign_id) | Q(rollout__campaign__set_aside=""),
        settled_after_run=None,
        rollout__exclusion="",
        rollout__campaign__status=Campaign.Status.OPEN,
    )
    return not (on_its_way.exists() or changes.filter(settled_after_run__gte=run.pk).exists())


def plan_readers_again(outline: Outline) -> None:
    """Those whose latest plan is from before a change that they read."""
    campaign = outline.campaign
    if not _around(campaign).exclude(settled_after_run=None).exists():
        return
    facts = read_facts.of_each([outline])[campaign.pk]
    ids = set(read_order.of(facts, outline.open_stage.position).outdated) if outline.open_stage else set()
    for party in facts.parties:
        if party.campaign_id == campaign.pk and party.state in _UNCONFIRMED and any(map(party.predates, party.writers)):
            ids.add(party.id)
    run_steps.add_for(campaign, Rollout.objects.filter(pk__in=ids))
