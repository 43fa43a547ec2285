"""What the last test of a connection found, held against what the settings need now."""

from dataclasses import dataclass

from campaigns.models import DeliveryMode, PullRequestWatch, Repository, Stage
from campaigns.models.rights import Right


@dataclass(frozen=True)
class Tried:
    name: str
    state: str
    detail: str
    is_needed: bool


def rights(repository: Repository) -> list[Tried]:
    """One whose name is no right's stands for a test that failed as a whole."""
    unneeded = set(Right) - _needed(repository)
    return [Tried(it["name"], it["state"], it["detail"], it["name"] not in unneeded) for it in repository.rights]


def _needed(repository: Repository) -> set[Right]:
    needed = {Right.READ, Right.PUSH, Right.SIGN}
    if repository.delivery_mode == DeliveryMode.PUSH:
        needed.add(Right.PUSH_DIRECTLY)
    if repository.delivery_mode == repository.forge_kind:
        needed |= {Right.USE_API, Right.OPEN, Right.SET_STATUS}
        if Stage.objects.filter(merges_itself=True).exists():
            needed |= {Right.READ_CHECKS, Right.MERGE}
    if PullRequestWatch.objects.filter(repository=repository, enabled=True).exists():
        needed |= {Right.USE_API, Right.SET_STATUS, Right.COMMENT}
    return needed
