"""Planning a red run again, to explain it."""

from functools import partial

from campaigns.models import Diagnosis
from campaigns.models.diagnosis import standing
from campaigns.worker import Store
from campaigns.worker.red_runs import REPLACED, judge_of, revision_spec
from campaigns.workflow import diagnoses
from runners.diagnosis.advise import advise
from runners.errors import RunnerError
from runners.host import Host


def perform(diagnosis_id: int, host: Host) -> Store:
    run = standing(Diagnosis.objects.get(pk=diagnosis_id).runs.all()).first()
    if run is None or (result := run.result()) is None:
        raise RunnerError(REPLACED)
    advice = advise(revision_spec(run, host), result, host, judge=judge_of(run))
    return partial(diagnoses.store, diagnosis_id, advice)
