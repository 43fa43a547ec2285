"""Whose outputs an environment reads, and who reads its own."""

from collections import defaultdict
from dataclasses import dataclass

from campaigns.gate import links
from campaigns.models import Environment, Read

_UNMATCHED = "No environment is known to have this state."


@dataclass(frozen=True)
class Input:
    read: Read
    writers: list[Environment]  # several only where environments share a state

    @property
    def problem(self) -> str:
        return self.read.problem or ("" if self.writers else _UNMATCHED)


@dataclass(frozen=True)
class Around:
    environment: Environment
    inputs: list[Input]
    readers: list[Environment]
    possible_readers: list[Environment]  # each has a read that matches no environment
    is_placed: bool  # if not, it may have readers that cannot be found

    @property
    def writers(self) -> list[Environment]:
        found = (writer for each in self.inputs for writer in each.writers)
        return [writer for writer in dict.fromkeys(found) if writer != self.environment]

    @property
    def unresolved(self) -> list[Input]:
        return [each for each in self.inputs if each.problem]


def of(environment: Environment) -> Around:
    is_placed = not links.unplaced(Environment.objects.filter(pk=environment.pk)).exists()
    readers = list(links.readers_of(environment).select_related("stage"))
    possible = list(links.possible_readers_of(environment).select_related("stage"))
    return Around(environment, _inputs(environment), readers, possible, is_placed)


def _inputs(environment: Environment) -> list[Input]:
    """What the scan found, and what the latest plan added to that or worked out in its place."""
    reads = environment.reads.order_by("is_from_a_plan", "pk")
    written = defaultdict(list)
    pairs = list(reads.filter(**{f"{links.WRITER}__isnull": False}).values_list("pk", links.WRITER))
    writers = Environment.objects.select_related("repository", "stage").in_bulk({writer for _, writer in pairs})
    for pk, writer in pairs:
        written[pk].append(writers[writer])
    unmatched = set(links.unmatched(reads).values_list("pk", flat=True))
    standing = [read for read in reads if read.pk in written or read.pk in unmatched]
    scanned = {read.key_id for read in standing if read.key_id and not read.is_from_a_plan}
    return [Input(read, written[read.pk]) for read in standing if not (read.is_from_a_plan and read.key_id in scanned)]
