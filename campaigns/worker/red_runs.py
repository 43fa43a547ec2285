"""What it takes to plan a red run again."""

from functools import partial

from campaigns.models import Run
from campaigns.models.variable import variables_for
from campaigns.worker.fix_commits import fix_commits
from campaigns.workflow.steps import output_changes
from runners.diagnosis.trials import Judge, used_upgrades
from runners.errors import RunnerError
from runners.host import Host
from runners.spec import RevisionSpec, RootKind

REPLACED = "The run no longer counts."


def revision_spec(run: Run, host: Host) -> RevisionSpec:
    """The run's own revision, for its environment alone."""
    environment, revision = run.rollout.environment, run.revision
    repository, patch = environment.repository, run.patch()
    footprint = run.footprint()
    if not patch.base_commit:
        raise RunnerError(footprint.error)
    return RevisionSpec(
        remote=repository.remote(),
        branch=patch.base_commit,
        upgrades=used_upgrades(revision.targets(), footprint, RootKind(environment.kind)),
        environments=(environment.spec_for_a_run(variables_for(environment, repository.variables.all())),),
        fixes=fix_commits(repository, revision, patch.base_commit, [environment], host),
        resolution=revision.frozen_releases(),
        platforms=tuple(revision.platforms),
    )


def judge_of(run: Run) -> Judge:
    """Both sides of a reader's plan have the changed outputs, so by itself any fix or release would seem to pass."""
    return partial(output_changes.judged_like, run)
