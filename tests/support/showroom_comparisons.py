"""The showroom's pages of pull requests, trials and the connection test."""

import msgspec
from django.utils import timezone

from campaigns.models import Comparison, PullRequestWatch, User
from campaigns.models.rights import Right
from campaigns.workflow import connections
from runners.proposals import Gap, PinMove, Survey
from tests.support.compared import red_run
from tests.support.trials import trial_of


def build(environment, markup) -> dict[str, str]:
    repository, run = environment.repository, red_run(environment)
    # Paused, so that the server asks no forge.
    never = timezone.now().replace(year=2999, day=1)
    PullRequestWatch.objects.create(repository=repository, enabled=True, paused_until=never, poll_error=markup)
    move = PinMove(kind="module", source=markup, old="v1.0.0", new=markup, file="main.tf")
    survey = Survey(
        changed=(markup,), affected={run.name: ""}, moves={run.name: (move,)}, gaps=(Gap(path="a", message=markup),)
    )
    facts = {"head_commit": "b" * 40, "base_commit": "a" * 40, "is_followed": True}
    facts |= {"stored_survey": msgspec.json.encode(survey).decode()}
    Comparison.objects.filter(pk=run.comparison_id).update(summary=f"Does not pass in {run.name}.", **facts)
    waiting = repository.comparisons.create(
        branch="main", state="waiting", summary="An operator must allow this commit.", objections=[markup], **facts
    )
    texts = {"title": markup, "author": markup, "head_branch": markup, "head_commit": "b" * 40, "base_branch": "main"}
    red, unallowed, _ = (
        repository.pull_requests.create(number=number, comparison_id=pk, **texts)
        for number, pk in enumerate([run.comparison_id, waiting.pk, None], 1)
    )
    states = {Right.READ: "granted", Right.SET_STATUS: "missing", Right.MERGE: "unknown"}
    connections.store(
        repository.pk,
        [{"name": name, "state": state, "detail": markup} for name, state in states.items()],
    )
    module = "github.com/acme/network"
    repository.available.create(kind="module", source=module, address=module, listed_at=timezone.now())
    tried = red_run(environment)
    Comparison.objects.filter(pk=tried.comparison_id).update(head_commit="", base_commit="a" * 40, summary=markup)
    trial = trial_of(tried, User.objects.get(username="operator"), markup)
    base = repository.get_absolute_url()
    return {
        "pull-requests": f"{base}pull-requests/",
        "pull-request-settings": f"{base}pull-requests/settings/",
        "pull-request-markup": red.get_absolute_url(),
        "pull-request-waiting": unallowed.get_absolute_url(),
        "comparison": tried.comparison.get_absolute_url(),
        "comparison-run": run.get_absolute_url(),
        "connection": f"{base}connection/",
        "trials": "/trials/",
        "new-trial": "/trials/new/",
        "trial": trial.get_absolute_url(),
    }
