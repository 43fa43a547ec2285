"""Asking why a run is red and which releases nearby pass, and storing the answers. None of it reaches a gate."""

import msgspec
from django.conf import settings

from campaigns import jobs
from campaigns.access import Action
from campaigns.audit import chain
from campaigns.digests import digest
from campaigns.errors import Refused
from campaigns.models import Campaign, Diagnosis, Job, ReleaseSearch, Run, User
from campaigns.models.diagnosis import standing
from campaigns.workflow import campaigns
from campaigns.workflow.steps import rule_advice, searches
from campaigns.workflow.transaction import campaign_attempt, change
from runners.diagnosis.advice import Advice, TriedRelease
from runners.diagnosis.grouping import group_digest, needs_diagnosis
from runners.result import RunResult


def request(run: Run, result: RunResult) -> None:
    """Queues a diagnosis for a red run, or joins the run to one. Called inside the change that stores the verdict."""
    if not settings.SUGGEST or run.confirms or not needs_diagnosis(result):
        return
    rollout, environment, queue = run.rollout, run.rollout.environment, searches.queue_of(run)
    group = digest(run.revision_id, queue, group_digest(result, environment.path, environment.engine))
    diagnosis, is_new = Diagnosis.objects.get_or_create(campaign=rollout.campaign, group_digest=group, reusable=True)
    diagnosis.runs.add(run)
    if is_new:
        jobs.enqueue(Job.Kind.DIAGNOSE, [diagnosis.pk], campaign=rollout.campaign, queue=queue)


def store(diagnosis_id: int, advice: Advice) -> None:
    with change():
        diagnosis = Diagnosis.objects.select_related("campaign").get(pk=diagnosis_id)
        diagnosis.take(advice)
        chain.record("run.diagnosed", diagnosis, campaign=diagnosis.campaign, **diagnosis.outcome())
        rule_advice.follow(diagnosis.campaign)


def fail(diagnosis_id: int, message: str) -> None:
    store(diagnosis_id, Advice(notes=(f"The diagnosis could not be finished: {message}",)))


def search(campaign: Campaign, run_id: int, position: int, *, by: User) -> None:
    """Starts a search for a safe release. `position` is the upgrade's among the campaign's targets."""
    with campaign_attempt("find a safe release", campaign, by, Action.OPERATE):
        ended = Run.objects.filter(pk=run_id, rollout__campaign=campaign, passes=False).exclude(verdict="")
        run, targets = standing(ended).first(), dict(enumerate(campaign.targets()))
        if run is None or campaign.revising_because:
            raise Refused("That run passes or no longer counts. Search from a red run of the current revision.")
        if position not in targets or not searches.has_releases(targets[position]):
            raise Refused("Only a provider or a module has releases to search.")
        earlier = [each for each in run.searches.all() if each.target() == targets[position]]
        if not all(each.ended for each in earlier):
            raise Refused("That search is under way.")
        ReleaseSearch.objects.filter(pk__in=[each.pk for each in earlier]).delete()
        searches.start(run, targets[position], by=by)


def store_search(search_id: int, versions: list[str], tried: TriedRelease | None, note: str = "") -> None:
    """Stores one step of a search.

    One release is planned in each job, so that the strip fills as it goes and real runs get in between.
    """
    with change():
        found = ReleaseSearch.objects.get(pk=search_id)
        found.versions, found.note = versions, note or found.note
        found.tried += [msgspec.to_builtins(tried)] if tried else []
        found.ended = len(found.tried) >= len(versions)
        found.save()
        if found.ended:
            passing = [each.version for each in found.outcomes() if each.passes]
            chain.record("search.ended", found, campaign=found.run.rollout.campaign, tried=versions, passing=passing)
            rule_advice.follow(found.run.rollout.campaign)
        else:
            searches.go_on(found)


def fail_search(search_id: int, message: str) -> None:
    ReleaseSearch.objects.filter(pk=search_id).update(ended=True, note=message.replace("\0", ""))
    rule_advice.follow(Campaign.objects.get(rollouts__runs__searches=search_id))


def use_release(campaign: Campaign, search_id: int, version: str, *, by: User) -> None:
    with campaign_attempt("use a release", campaign, by, Action.OPERATE):
        found = ReleaseSearch.objects.filter(pk=search_id, run__rollout__campaign=campaign).first()
        if found is None or version not in [each.version for each in found.outcomes() if each.passes]:
            raise Refused(
                "That release is not among those that passed. Reload the page, or change the targets by hand."
            )
        old, targets = found.target(), campaign.targets()
        if old not in targets:
            raise Refused("The targets have changed since that search. Search again.")
        new = msgspec.structs.replace(old, target=version)
        campaigns.retarget(campaign, [new if each == old else each for each in targets], by=by)
