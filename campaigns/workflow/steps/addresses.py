"""Pointing a repository at another project. Only the stored address can take back the greens on the old one."""

from campaigns.errors import Refused
from campaigns.models import CommitStatus, Delivery, Job, PullRequest, PullRequestWatch, Repository
from campaigns.models.pull_request import deliveries_by_request
from runners.errors import RunnerError
from runners.words import listed

_IF_GONE = "If that project is gone for good, archive this repository and add the new address as another."


def leave_project(stored: Repository, edited: Repository) -> None:
    """Refuses while a green may stand on a project that the edited settings no longer lead to."""
    own = deliveries_by_request(stored).filter(may_be_green=True).exclude(pull_state=Delivery.PullState.MERGED)
    if left := [each.ref for each in own if _project(stored, each.mode) != _project(edited, each.mode)]:
        raise Refused(
            f"This leads to another project, where Lockstep could not take back the green on its own request for "
            f"{listed(left)}. Merge or close that first, and wait until Lockstep has seen it. {_IF_GONE}"
        )
    if _project(stored, stored.forge_kind) == _project(edited, edited.forge_kind):
        return
    if stored.pull_requests.filter(state=PullRequest.State.OPEN).exists():
        raise Refused(
            "This leads to another project, and open pull requests of the present one are judged. Turn that off "
            "first, which takes back their greens."
        )
    told = CommitStatus.objects.filter(repository=stored)
    # A report that is under way may be about to send a green.
    if told.filter(state="success").exists() or (told.exists() and stored.jobs.filter(kind=Job.Kind.REPORT).exists()):
        errors = PullRequestWatch.of(stored).report_error, *told.values_list("error", flat=True)
        error = next(filter(None, errors), "")
        advice = f"The last try failed: {error} {_IF_GONE}" if error else "Try again in a moment."
        raise Refused(
            f"This leads to another project, and the greens on the present one are not yet taken back. {advice}"
        )
    # The new project has other commits, and other requests under the same numbers.
    told.delete()
    stored.pull_requests.update(may_have_comment=False)


def _project(repository: Repository, kind: str | None) -> tuple[str, str, str] | None:
    if kind is None:
        return None
    try:
        address = repository.forge_address(kind)
    except RunnerError:
        return None
    return kind, address.api, address.project
