"""Planning one more release in the search for a safe one."""

from functools import partial

from campaigns.models import Event, ReleaseSearch, Rule, Run
from campaigns.models.diagnosis import standing
from campaigns.rules import admission
from campaigns.worker import Store
from campaigns.worker.red_runs import REPLACED, judge_of, revision_spec
from campaigns.workflow import diagnoses
from runners.diagnosis import safe_release
from runners.diagnosis.trials import Trials
from runners.errors import RunnerError
from runners.host import Host
from runners.words import listed


def perform(search_id: int, host: Host) -> Store:
    search = ReleaseSearch.objects.get(pk=search_id)
    run, upgrade = standing(Run.objects.filter(pk=search.run_id)).first(), search.target()
    if run is None:
        raise RunnerError(REPLACED)
    trials = Trials(revision_spec(run, host), host, judge_of(run))
    if upgrade not in trials.spec.upgrades:
        raise RunnerError(f"{run.name} does not use {upgrade.source}, so no other release of it would help.")
    if search.versions is None:
        return _begin(search, trials)
    tried = safe_release.try_release(trials, upgrade, search.versions[len(search.tried)])
    return partial(diagnoses.store_search, search_id, search.versions, tried)


def _begin(search: ReleaseSearch, trials: Trials) -> Store:
    """Lists the releases to try. A rule has none planned that it skips, or that is too new for it."""
    upgrade, note = search.target(), ""
    versions = safe_release.candidates(trials, upgrade)
    if rule := _rule_behind(search):
        admits = admission.admitted(rule, search.run.rollout.campaign.repository_id, upgrade)
        if others := [each for each in versions if not admits(each)]:
            note = f"It leaves {listed(others)} to a person, as skipped or too new for {rule}."
        versions = list(filter(admits, versions))
    return partial(diagnoses.store_search, search.pk, versions, None, note)


def _rule_behind(search: ReleaseSearch) -> Rule | None:
    """None if a person asked for it."""
    campaign = search.run.rollout.campaign
    asked = Event.objects.filter(campaign_id=campaign.pk, kind="search.requested", subject_id=search.pk)
    return campaign.rule if asked.filter(actor=str(campaign.rule)).exists() else None
