"""What became of a fleet's campaigns, for its status, its page and its last notification."""

from collections.abc import Sequence
from dataclasses import dataclass

from campaigns.models import Campaign, Fleet
from runners.words import listed

Status = Campaign.Status


@dataclass(frozen=True)
class Ending:
    """Each list has the names of repositories."""

    total: int
    complete: list[str]
    on_other_targets: list[str]  # set aside, and complete on something that the fleet does not take
    overtaken: list[str]
    abandoned: list[str]
    is_cut_short: bool  # a repository that it waited for was abandoned

    @property
    def status(self) -> Status:
        if self.is_cut_short or not (self.complete or self.overtaken):
            return Status.ABANDONED
        return Status.COMPLETE if self.complete else Status.OVERTAKEN

    def __str__(self) -> str:
        rest = {
            "Complete on other targets": self.on_other_targets,
            "Overtaken": self.overtaken,
            "Abandoned": self.abandoned,
        }
        sentences = [f"{label}: {listed(names)}." for label, names in rest.items() if names]
        return " ".join([f"Complete in {len(self.complete)} of {self.total} repositories.", *sentences])


def of(fleet: Fleet, members: Sequence[Campaign]) -> Ending:
    def names(status: Status, among: Sequence[Campaign] = members) -> list[str]:
        return [each.repository.name for each in among if each.status == status]

    strayed = [each for each in members if each.set_aside and not set(each.targets()) <= set(fleet.targets())]
    return Ending(
        total=len(members),
        complete=names(Status.COMPLETE, [each for each in members if each not in strayed]),
        on_other_targets=names(Status.COMPLETE, strayed),
        overtaken=names(Status.OVERTAKEN),
        abandoned=names(Status.ABANDONED),
        is_cut_short=any(each.status == Status.ABANDONED and not each.set_aside for each in members),
    )
