"""What a change to a repository means for the judging of its pull requests."""

from campaigns import jobs
from campaigns.errors import Refused
from campaigns.models import CommitStatus, Job, PullRequestWatch, Repository


def start_afresh(repository: Repository) -> None:
    """New settings may have mended what the forge refused, so nothing waits out its pause."""
    watch = PullRequestWatch.objects.filter(repository=repository)
    watch.update(mark="", paused_until=None, poll_after=None, failing_since=None, poll_error="")
    CommitStatus.objects.filter(repository=repository).exclude(error="").update(digest="")
    repository.pull_requests.exclude(comment_error="").update(comment_digest="")
    jobs.enqueue(Job.Kind.POLL, watch.filter(enabled=True).values_list("pk", flat=True))


def require_none(repository: Repository) -> None:
    """A green must not outlast the looks that keep it true."""
    if PullRequestWatch.of(repository).enabled:
        raise Refused(
            f"The pull requests of {repository} are judged. Turn that off first, which takes back their greens."
        )
    if repository.jobs.filter(kind=Job.Kind.REPORT).exists():
        raise Refused(f"The greens on the pull requests of {repository} are being taken back. Try again in a moment.")
