"""What Lockstep asks of every forge, and the answers' types."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from campaigns.delivery.forges.rights import Rights
from campaigns.models import Delivery
from campaigns.models.promotion import PullRequest
from runners.errors import RunnerError, TransientError
from runners.words import shortened

State = Delivery.PullState
_LONGEST_DESCRIPTION = 140  # GitHub's limit, which is the least


@dataclass(frozen=True)
class Request(PullRequest):
    """A pull request in full. Its title, author and branches are a stranger's text."""

    title: str
    author: str
    base_branch: str
    head_branch: str
    head_commit: str  # empty while the forge knows none
    is_same_repository: bool
    fetch_ref: str  # the head's ref in the base's repository, which may lag a push
    is_draft: bool
    merged_by: str = ""  # an account's name. GitHub's lists leave it out, so use `read`.


@dataclass(frozen=True)
class Listing:
    requests: list[Request]
    mark: str  # for the next `list_open`


class CheckState(StrEnum):
    PENDING = "pending"
    SUCCESS = "success"
    FAILURE = "failure"


@dataclass(frozen=True)
class Status:
    context: str
    state: CheckState
    description: str
    link: str = ""

    @property
    def short_description(self) -> str:
        # GitHub refuses characters beyond three bytes here.
        line = re.sub("[\U00010000-\U0010ffff]", "?", " ".join(self.description.split()))
        return shortened(line, _LONGEST_DESCRIPTION - 1)


@dataclass(frozen=True)
class Checks:
    """The names of a commit's checks, by their state."""

    passed: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()

    @classmethod
    def of(cls, found: Iterable[tuple[str, CheckState | None]], without: Collection[str]) -> "Checks":
        """A check with no state was skipped, or may fail. It holds nothing up, and vouches for nothing."""
        left_out = {without} if isinstance(without, str) else set(without)
        kept = sorted({(name, state) for name, state in found if state and name not in left_out})

        def named(wanted: CheckState) -> tuple[str, ...]:
            return tuple(name for name, state in kept if state == wanted)

        return cls(named(CheckState.SUCCESS), named(CheckState.PENDING), named(CheckState.FAILURE))

    @property
    def state(self) -> CheckState | None:
        """None if the commit has no check, which is also so before its pipeline starts."""
        if self.failed:
            return CheckState.FAILURE
        if self.pending:
            return CheckState.PENDING
        return CheckState.SUCCESS if self.passed else None


class NotMerged(RunnerError):
    """The forge would not merge: the head has moved, a check or a review is missing, or there is a conflict."""


class Behind(NotMerged):
    """The forge merges only a branch that holds its base's head, and this one does not."""


class NotReady(TransientError):
    """The forge has not merged, and is still working out whether it can."""


class Forge(Protocol):
    def find(self, ref: str) -> list[Request]:
        """The pull requests from this branch of the repository itself. A forge may leave out long closed ones."""

    def open(self, ref: str, base: str, title: str, description: str) -> Request: ...

    def close(self, number: int) -> Request: ...

    def read(self, number: int) -> Request: ...

    def list_open(self, mark: str = "") -> Listing | None:
        """Every open pull request, or None if none has changed since the listing that gave `mark`."""

    def set_status(self, commit: str, status: Status) -> None: ...

    def comment(self, number: int, text: str, *, topic: str = "verdict", create: bool = True) -> None:
        """Makes Lockstep's one comment on this topic say `text`. Without `create`, only if there is one."""

    def checks(self, commit: str, *, without: Collection[str] = ()) -> Checks:
        """The commit's checks, but for the contexts in `without`."""

    def merge(self, number: int, commit: str) -> Request:
        """Merges the pull request if its head is `commit`, by a method that the repository allows."""

    def rights(self, base: str, head: str) -> Rights:
        """What Lockstep may do, found without changing anything. `head` is the commit of the branch `base`."""


def web_link(url: str) -> str:
    """An address from a forge's answer becomes a link on a page, so it is checked."""
    return url if url.startswith(("https://", "http://")) and len(url) <= 1000 else ""


def commit_id(text: str | None) -> str:
    """A commit from a forge's answer becomes an argument of git, so it is checked."""
    return text if text and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) else ""


def require_head(request: Request, commit: str) -> None:
    if not commit or request.head_commit != commit:
        raise NotMerged(f"Pull request {request.number} is at {request.head_commit[:12]}, not at {commit[:12]}.")
    if request.state == State.CLOSED:
        raise NotMerged(f"Pull request {request.number} is closed.")


def require_merged(request: Request) -> Request:
    if request.state != State.MERGED:
        raise NotMerged(f"The forge accepted the merge, but pull request {request.number} is {request.state}.")
    return request
