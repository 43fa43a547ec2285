"""Planning a red run again, to explain it or to try other releases."""

from functools import partial

from campaigns.models import Diagnosis, ReleaseSearch, Run
from campaigns.models.diagnosis import standing
from campaigns.models.variable import variables_for
from campaigns.worker import Store, fixing
from campaigns.workflow import diagnoses
from runners.diagnosis import safe_release
from runners.diagnosis.advise import advise
from runners.diagnosis.trials import Trials, used_upgrades
from runners.errors import RunnerError
from runners.host import Host
from runners.spec import RevisionSpec

_REPLACED = "The run no longer counts."


def diagnose(diagnosis_id: int, host: Host) -> Store:
    run = standing(Diagnosis.objects.get(pk=diagnosis_id).runs.all()).first()
    if run is None or (result := run.result()) is None:
        raise RunnerError(_REPLACED)
    return partial(diagnoses.store, diagnosis_id, advise(_spec(run, host), result, host))


def find_safe(search_id: int, host: Host) -> Store:
    search = ReleaseSearch.objects.get(pk=search_id)
    run, upgrade = standing(Run.objects.filter(pk=search.run_id)).first(), search.target()
    if run is None:
        raise RunnerError(_REPLACED)
    trials = Trials(_spec(run, host), host)
    if upgrade not in trials.spec.upgrades:
        raise RunnerError(f"{run.name} does not use {upgrade.source}, so no other release of it would help.")
    if search.versions is None:
        return partial(diagnoses.store_search, search_id, safe_release.candidates(trials, upgrade), None)
    tried = safe_release.try_release(trials, upgrade, search.versions[len(search.tried)])
    return partial(diagnoses.store_search, search_id, search.versions, tried)


def _spec(run: Run, host: Host) -> RevisionSpec:
    """The run's own revision, for its environment alone."""
    environment, revision = run.rollout.environment, run.revision
    repository, patch = environment.repository, revision.patches.get(branch=run.settings["branch"]).patch()
    footprint = next(each for each in patch.footprints if each.name == run.name)
    if not patch.base_commit:
        raise RunnerError(footprint.error)
    return RevisionSpec(
        remote=repository.remote(),
        branch=patch.base_commit,
        upgrades=used_upgrades(revision.targets(), footprint),
        environments=(environment.spec(variables_for(environment, repository.variables.all())),),
        fixes=fixing.commits(repository, revision, patch.base_commit, [environment], host),
        resolution=revision.releases(),
    )
