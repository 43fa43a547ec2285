"""Finding out, with no plan, whether a moved base or a changed environment matters to a comparison."""

from contextlib import suppress
from functools import partial

from campaigns.delivery.forges import State, forge_for
from campaigns.models import Comparison, PullRequest
from campaigns.worker import Store, nothing
from campaigns.worker.comparison_specs import comparison_spec
from campaigns.workflow import comparisons, polls
from campaigns.workflow.steps.comparisons import kept_current
from runners.comparison import survey
from runners.errors import RunnerError
from runners.host import Host
from runners.proposals import Incomparable


def perform(comparison_id: int, host: Host) -> Store:
    comparison = kept_current().select_related("repository").filter(pk=comparison_id).first()
    if comparison is None:
        return nothing
    spec, _ = comparison_spec(comparison)
    try:
        found = survey(spec, host)
    except Incomparable as error:
        matters, store = True, partial(comparisons.fail_recheck, comparison_id, str(error))
    else:
        matters = not comparison.still_holds_for(found)
        store = partial(comparisons.store_recheck, comparison, spec.base, found)
    if matters and _was_merged(comparison):
        return partial(polls.ask_afresh, comparison.repository_id)
    return store


def _was_merged(comparison: Comparison) -> bool:
    """Its own merge moves its base, and must not replace the verdict that it was merged with."""
    with suppress(PullRequest.DoesNotExist, RunnerError):
        return forge_for(comparison.repository).read(comparison.pull_request.number).state == State.MERGED
    return False
