"""Which of a stage's readers must wait for an output to be applied. Pure functions of stored facts.

No reader waits for something that waits for it, so some environment can always go first.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from campaigns.gate.links import reached
from campaigns.gate.read_facts import Party, ReadFacts
from campaigns.models import RolloutState, Run
from runners.words import listed

_SENTENCES_SHOWN = 3

Graph = dict[int, set[int]]  # the groups that each group of coupled rollouts waits for


@dataclass(frozen=True)
class Order:
    waits: dict[int, str] = field(default_factory=dict)  # by a rollout's id, why it cannot be promoted yet
    deferred: frozenset[int] = frozenset()  # those that the gate leaves for a later promotion of the stage
    outdated: frozenset[int] = frozenset()  # those that lack only a new plan
    unordered: Sequence[str] = ()  # what a reader cannot wait for, and why
    applied: Sequence[str] = ()  # the writers whose changed outputs the plans come after

    @property
    def passes(self) -> bool:
        return bool(self.deferred) or not self.waits

    @property
    def detail(self) -> str:
        waits = _some(list(self.waits.values()))
        if not self.passes:
            return waits
        parts = [f"Left for a later promotion of this stage: {waits}"] if self.deferred else []
        parts += [f"Planned after the outputs of {listed(self.applied)} settled."] if self.applied else []
        parts += [_some(self.unordered)] if self.unordered else []
        return " ".join(parts) or "No plan so far changes an output that is read here."


def of(facts: ReadFacts, position: int) -> Order:
    """Of the campaign's stage at this position."""
    stage = _Stage(facts, position)
    own = [party for party in stage.judged if party.campaign_id == facts.campaign_id]
    reasons = stage.reasons()
    waiting = {party.group: party for party in own if party in reasons}
    waits = {party.id: reasons[party] for party in own if party in reasons}
    waits |= {
        party.id: f"{party} is coupled to {waiting[party.group]}."
        for party in own
        if party.group in waiting and party not in reasons
    }
    ready = [party for party in own if party.id not in waits]
    # A stage is promoted in parts only to get a changed output applied, so a harmless upgrade needs one approval.
    is_split = any(party.changing and party.is_awaited and party.released_at == position for party in ready)
    unordered = (stage.unordered[party] for party in ready)
    return Order(
        waits=waits,
        deferred=frozenset(waits if is_split else ()),
        outdated=frozenset(party.id for party in own if party in stage.outdated),
        unordered=[sentence for sentences in unordered for sentence in sentences],
        applied=[str(writer) for party in ready for writer in stage.writers[party] if writer.settled],
    )


class _Stage:
    """One stage across the campaigns."""

    def __init__(self, facts: ReadFacts, position: int) -> None:
        self._campaign_id, self._position = facts.campaign_id, position
        self.judged = [
            party
            for party in facts.parties
            if (party.position == position if party.is_waiting else party.released_at == position)
        ]
        suspects = _suspects(facts.parties, facts.campaign_id, position)
        self.writers = {party: list(_writers(party, suspects)) for party in self.judged}
        self.unordered: dict[Party, list[str]] = defaultdict(list)
        self.outdated: set[Party] = set()
        self._reasons: dict[Party, str] = {}
        self._graph: Graph = defaultdict(set)

    def reasons(self) -> dict[Party, str]:
        """Why each reader waits."""
        pairs = [(reader, writer) for reader in self.judged for writer in self.writers[reader]]
        changes = [(reader, writer) for reader, writer in pairs if writer.changing and self._can_wait(reader, writer)]
        self._wait_unless_in_a_cycle(changes)
        # A plan may fail only for want of an output that it waits for. Its readers then follow it below.
        awaiting = {party.group for party in self._reasons}
        for reader, writer in pairs:
            if reader not in self._reasons and (lack := self._lack(reader, writer, writer.group in awaiting)):
                self._reasons[reader] = f"{_reads(reader, writer)} {writer}, which {lack}."
        for reader, writer in pairs:
            if reader not in self._reasons and reader.predates(writer):
                self.outdated.add(reader)
                self._reasons[reader] = f"{reader} is planned again, since outputs of {writer} have changed."
        self._wait_unless_in_a_cycle(self._behind_those_that_wait(pairs))
        return self._reasons

    def _can_wait(self, reader: Party, writer: Party) -> bool:
        if not writer.is_awaited:
            why = "is excluded, overtaken, abandoned or set aside"
        elif writer.group == reader.group:
            why = "is coupled to it"
        elif writer.released_at > self._position:
            why = "is delivered with a later stage"
        else:
            return True
        self._go_without(reader, writer, why)
        return False

    def _go_without(self, reader: Party, writer: Party, why: str) -> None:
        self.unordered[reader].append(f"{reader} is not tested with new outputs of {writer}, which {why}.")

    def _lack(self, reader: Party, writer: Party, awaits_an_output: bool) -> str:
        """Why it is not known yet whether the writer's outputs change."""
        if not (writer.is_waiting and writer.is_awaited) or writer.position > self._position:
            return ""
        if reader.campaign_id == writer.campaign_id == self._campaign_id:
            return ""  # the gate's other checks see to that
        if writer.position < self._position:
            return "has an earlier gate to pass"
        has_ended = writer.run_status in (Run.Status.ERRORED, Run.Status.CANCELLED)
        return "" if writer.run_status == Run.Status.FINISHED or (has_ended and awaits_an_output) else "has no verdict"

    def _behind_those_that_wait(self, pairs: Sequence[tuple[Party, Party]]) -> list[tuple[Party, Party]]:
        """The next plan of a writer that waits may change its own outputs."""
        following = [
            (reader, writer)
            for reader, writer in pairs
            if not writer.changing and writer.is_awaited and writer.released_at == self._position
        ]
        followers: Graph = defaultdict(set)
        for reader, writer in following:
            followers[writer.group].add(reader.group)
        waiting = reached(followers, *(party.group for party in self._reasons))
        return [
            (reader, writer) for reader, writer in following if reader.group != writer.group and writer.group in waiting
        ]

    def _wait_unless_in_a_cycle(self, pairs: Sequence[tuple[Party, Party]]) -> None:
        graph = {group: set(awaited) for group, awaited in self._graph.items()}
        for reader, writer in pairs:
            graph.setdefault(reader.group, set()).add(writer.group)
        awaited_by = cache(lambda group: reached(graph, group))
        for reader, writer in pairs:
            if reader.group in awaited_by(writer.group):
                self._go_without(reader, writer, "reads it in turn")
            else:
                self._graph[reader.group].add(writer.group)
                if reader not in self._reasons:
                    self._reasons[reader] = _why(reader, writer)


def _suspects(parties: Sequence[Party], campaign_id: int, position: int) -> list[Party]:
    """The writers that a reader would have to heed if it did read them. Of those with no verdict, one of each kind."""
    unplanned = {
        party.is_placed: party
        for party in parties
        if party.campaign_id != campaign_id and party.is_waiting and party.is_awaited
        if party.position <= position and party.run_status != Run.Status.FINISHED
    }
    return [*(party for party in parties if party.changing or party.settled), *unplanned.values()]


def _writers(reader: Party, suspects: Sequence[Party]) -> Iterator[Party]:
    if not reader.is_excluded:
        yield from reader.writers
        if reader.has_unmatched_read:
            yield from (
                each for each in suspects if reader.may_read(each) and each is not reader and each not in reader.writers
            )


def _reads(reader: Party, writer: Party) -> str:
    return f"{reader} reads" if writer in reader.writers else f"{reader} has an unmatched read, which may be of"


def _why(reader: Party, writer: Party) -> str:
    if not writer.changing:
        return f"{_reads(reader, writer)} {writer}, which waits for a changed output itself."
    if writer.is_abandoned:
        advice = "Have an approver set that repository aside, once the change is applied or taken back."
        return (
            f"{_reads(reader, writer)} {writer}, which was abandoned with {listed(writer.changing)} let out. {advice}"
        )
    step = "promoted, merged and applied" if writer.is_waiting else "merged and applied"
    step = step if writer.is_waiting or writer.state == RolloutState.PROMOTED else "applied"
    return f"{_reads(reader, writer)} {writer}, whose {listed(writer.changing)} must be {step} first."


def _some(sentences: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(sentences))
    more = [f"And {len(distinct) - _SENTENCES_SHOWN:,} more."] if len(distinct) > _SENTENCES_SHOWN else []
    return " ".join(distinct[:_SENTENCES_SHOWN] + more)
