"""What a test of the connection finds. A right to write is tried with a request that the forge cannot carry out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum

from campaigns.models.rights import Right
from runners.errors import RunnerError
from runners.forge_api import Refusal

NO_COMMIT = "0" * 40


class Grant(StrEnum):
    GRANTED = "granted"
    MISSING = "missing"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Answer:
    grant: Grant
    detail: str = ""

    @property
    def is_granted(self) -> bool:
        return self.grant is Grant.GRANTED


GRANTED = Answer(Grant.GRANTED)
Rights = dict[Right, Answer]


def probe(request: Callable[[], object], advice: str, *, allowed: Collection[int] = ()) -> Answer:
    """`allowed` are the refusals that the forge gives only once it has accepted the caller."""
    try:
        request()
    except Refusal as refusal:
        if refusal.status in allowed:
            return GRANTED
        said = f"The forge answered {refusal.status}: {refusal.said}."
        if refusal.status in (401, 403, 404):
            return Answer(Grant.MISSING, f"{advice} {said}")
        return Answer(Grant.UNKNOWN, said)
    except RunnerError as error:
        return Answer(Grant.UNKNOWN, str(error))
    return GRANTED


def first_doubt(*answers: Answer) -> Answer:
    """For a right that takes several."""
    return next((answer for answer in answers if not answer.is_granted), GRANTED)


def by_rule(is_allowed: bool, advice: str) -> Answer:
    return GRANTED if is_allowed else Answer(Grant.MISSING, advice)
