"""Who reads whose outputs."""

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema

from campaigns.api.auth import Request
from campaigns.models import Environment
from campaigns.queries import readers

router = Router(tags=["Read"])


class Neighbour(Schema):
    id: int
    name: str
    repository_id: int
    repository: str = Field(alias="repository.name")
    stage: str | None = Field(None, alias="stage.name")


class StateRead(Schema):
    address: str = Field(alias="read.address", description="Of the data source or the dependency.")
    file: str = Field(alias="read.file")
    line: int = Field(alias="read.line", description="0 if it is not known.")
    is_from_a_plan: bool = Field(alias="read.is_from_a_plan", description="If not, the last scan found it.")
    state: str = Field(alias="read.place", description="Where the state is, for people. Empty if that is not known.")
    environments: list[Neighbour] = Field(alias="writers", description="Those that have this state.")
    problem: str = Field(description="Why there is no such environment.")


class ReadsAndReaders(Schema):
    reads: list[StateRead] = Field(alias="inputs")
    readers: list[Neighbour]
    possible_readers: list[Neighbour] = Field(description="Each has an unmatched read, which may be of its state.")
    state_is_known: bool = Field(alias="is_placed", description="If not, it may have readers that are not listed.")


@router.get("environments/{int:pk}/readers", response=ReadsAndReaders)
def environment_readers(request: Request, pk: int) -> readers.Around:
    """Whose outputs it reads, and who reads its own, in any repository."""
    return readers.of(get_object_or_404(Environment, pk=pk))
