"""Bringing the commit statuses on a forge into line with the comparisons."""

from dataclasses import dataclass
from functools import cache

from django.conf import settings

from campaigns import jobs
from campaigns.delivery.forges import CheckState, Forge, Refusal, State, Status
from campaigns.digests import digest
from campaigns.models import CommitStatus, Job, PullRequest, Repository
from campaigns.models.pull_request import STATUS_CONTEXT
from campaigns.queries import commit_statuses
from campaigns.queries.commit_statuses import Light, Wanted
from campaigns.workflow import polls, reports
from runners import git
from runners.errors import RunnerError
from runners.host import Host

_LEFT = Status(STATUS_CONTEXT, CheckState.PENDING, "Lockstep no longer keeps this commit's verdict current.")


@dataclass(frozen=True)
class Due:
    commit: str
    wanted: Wanted | None  # None if no judged request has this commit any longer
    told: CommitStatus

    @property
    def is_green(self) -> bool:
        return self.wanted is not None and self.wanted.light == Light.GREEN

    @property
    def place(self) -> tuple[bool, bool, bool]:
        """A green is taken back before all else. One that failed goes last, so that it blocks no other."""
        return bool(self.told.error), self.is_green, self.told.state != CheckState.SUCCESS


def due(repository: Repository) -> list[Due]:
    """The commits whose status is not known to be the right one, most urgent first."""
    wanted = commit_statuses.wanted(repository)
    told = {row.commit: row for row in CommitStatus.objects.filter(repository=repository)}
    found = [Due(commit, wanted.get(commit), told.get(commit) or CommitStatus()) for commit in wanted | told]
    differing = [each for each in found if each.told.digest != _digest(repository, _status(each.wanted))]
    return sorted(differing, key=lambda each: each.place)


def _status(wanted: Wanted | None) -> Status:
    if wanted is None:
        return _LEFT
    link = settings.PUBLIC_URL and settings.PUBLIC_URL + wanted.request.get_absolute_url()
    return Status(STATUS_CONTEXT, CheckState(wanted.light), wanted.description, link)


def _digest(repository: Repository, status: Status) -> str:
    return digest(repository.url, repository.api_url, repository.api_project, status)


class Writer:
    def __init__(self, repository: Repository, forge: Forge, host: Host) -> None:
        self._repository, self._forge = repository, forge
        self._head_of = cache(lambda branch: git.branch_head(repository.remote(), branch, host))

    def write(self, item: Due) -> bool:
        """False if it is a green that has to wait, and the forge was told nothing."""
        if item.wanted is None:
            self._leave(item)
            return True
        wanted = self._confirmed(item.commit, item.wanted) if item.is_green else item.wanted
        status = _status(wanted)
        if item.told.digest == _digest(self._repository, status):
            return False
        self._send(item.commit, status)
        return True

    def _confirmed(self, commit: str, wanted: Wanted) -> Wanted:
        """A green is written only if the forge, git and the database all still bear it out."""
        if all(map(self._is_as_compared, wanted.sharing)):
            now = commit_statuses.wanted(self._repository, commit).get(commit)
            if now and _comparisons(now) == _comparisons(wanted):
                rechecks = Job.objects.filter(kind=Job.Kind.RECHECK, subject_id__in=_comparisons(now))
                if not rechecks.exists():
                    return now
        return commit_statuses.comparing(wanted.request)

    def _is_as_compared(self, request: PullRequest) -> bool:
        assert request.comparison
        if self._head_of(request.base_branch) != request.comparison.base_commit:
            jobs.enqueue(Job.Kind.FOLLOW, [self._repository.pk])
            return False
        seen = self._forge.read(request.number)
        if (seen.state, seen.head_commit, seen.base_branch) != (State.OPEN, request.head_commit, request.base_branch):
            polls.ask_afresh(self._repository.pk)
            return False
        return True

    def _leave(self, item: Due) -> None:
        """A red may stay, and so may the green that a request was merged with."""
        repository, commit = self._repository, item.commit
        is_gated = commit in commit_statuses.gates_commits(repository)
        latest = repository.pull_requests.filter(head_commit=commit).exclude(ended_at=None).order_by("ended_at").last()
        if item.told.state == CheckState.SUCCESS:
            may_stay = not is_gated and latest is not None and latest.state == PullRequest.State.MERGED
        else:
            may_stay = is_gated or item.told.state == CheckState.FAILURE
        refusal = None if may_stay else self._send(commit, _LEFT)
        if refusal is None or _is_of_no_commit(refusal):
            reports.forget_status(repository.pk, commit)

    def _send(self, commit: str, status: Status) -> Refusal | None:
        pk, told = self._repository.pk, _digest(self._repository, status)
        reports.begin_status(pk, commit, is_green=status.state == CheckState.SUCCESS)
        try:
            self._forge.set_status(commit, status)
        except Refusal as refusal:
            reports.note_status(pk, commit, digest=told, error=str(refusal))
            return refusal
        except RunnerError as error:
            reports.note_status(pk, commit, error=str(error))
            raise
        # One that is left gets no digest, so that it stays due until its row is gone.
        reports.note_status(pk, commit, digest="" if status is _LEFT else told, state=status.state, error="")
        return None


def _is_of_no_commit(refusal: Refusal) -> bool:
    """A bare 404 is not: a token that has lost its access gets that, and the green is then still there."""
    return refusal.status in (404, 422) and "commit" in refusal.said.lower()


def _comparisons(wanted: Wanted) -> dict[int, str]:
    """The base of each, by its id."""
    return {each.comparison.pk: each.comparison.base_commit for each in wanted.sharing if each.comparison}
