"""What a campaign's readers depend on: its own rollouts and those that they read in its fleet, as plain values."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q

from campaigns.gate import columns, coupling, links
from campaigns.gate.outline import Outline
from campaigns.models import Campaign, Environment, OutputChange, Read, Rollout, RolloutState, Run


@dataclass(eq=False, slots=True)
class Party:
    """A rollout, as a reader or a writer."""

    id: int
    campaign_id: int
    environment_id: int
    name: str
    position: int
    state: str
    files: list[tuple[int, str, str]]  # each with its campaign and branch
    is_excluded: bool
    is_left: bool  # its campaign has ended or is set aside, so nobody waits for it
    is_abandoned: bool  # after its promotion, so it may be applied unseen
    run_id: int | None
    run_status: str  # empty unless a run of the current revision stands
    planned_after: set[int]  # the changes that its run was judged for
    has_unresolved_read: bool  # so it may read any state
    has_unmatched_read: bool  # so it may read any state whose place is not known
    is_placed: bool
    group: int  # the same for those that are coupled
    released_at: int  # the position of the last stage that it, or one coupled to it, has yet to pass; or else -1
    writers: list["Party"] = field(default_factory=list)
    changing: list[str] = field(default_factory=list)  # the outputs that its upgrade changes, until they are applied
    settled: dict[int, int] = field(default_factory=dict)  # the `settled_after_run` of each change before that

    def __str__(self) -> str:
        return self.name

    @property
    def is_waiting(self) -> bool:
        return self.state == RolloutState.WAITING

    @property
    def is_awaited(self) -> bool:
        """Whether Lockstep follows it until it is applied."""
        is_past = self.state in (RolloutState.LEFT_BEHIND, RolloutState.OVERTAKEN, RolloutState.CONFIRMED)
        return not (is_past or self.is_excluded or self.is_left)

    def may_read(self, writer: "Party") -> bool:
        return self.has_unresolved_read or (self.has_unmatched_read and not writer.is_placed)

    def predates(self, writer: "Party") -> bool:
        """Whether its run may have read outputs that the writer has changed since."""
        if self.run_id is None:
            return False
        is_unjudged = self.run_status == Run.Status.FINISHED
        return any(
            self.run_id <= last_run or (is_unjudged and change not in self.planned_after)
            for change, last_run in writer.settled.items()
        )


@dataclass(frozen=True)
class ReadFacts:
    campaign_id: int
    has_readers: bool = False
    parties: Sequence[Party] = ()  # none while no reader could have anything to wait for


def of_each(outlines: Sequence[Outline]) -> dict[int, ReadFacts]:
    """By the campaign's id, in no more queries than for one."""
    ids = [known.campaign.pk for known in outlines]
    reading = Rollout.objects.filter(
        Exists(Read.objects.filter(environment=OuterRef("environment"))), campaign=OuterRef("pk"), affected=True
    )
    with_readers = dict(Campaign.objects.filter(Exists(reading), pk__in=ids).values_list("pk", "fleet"))
    found = {pk: ReadFacts(pk, has_readers=pk in with_readers) for pk in ids}
    if not with_readers:
        return found
    upstream = links.upstream([pk for pk, fleet in with_readers.items() if fleet])
    changes = list(OutputChange.objects.filter(rollout__campaign__in=set(with_readers).union(*upstream.values())))
    if not (changes or upstream):
        return found
    stored = _Stored(set(with_readers).union(*upstream.values()), changes)
    for known in outlines:
        if (pk := known.campaign.pk) in with_readers:
            found[pk] = ReadFacts(pk, has_readers=True, parties=stored.parties(known, upstream.get(pk, ())))
    return found


class _Row(NamedTuple):
    """Each is a column, or a path to one."""

    id: int
    campaign_id: int
    environment_id: int
    environment__name: str
    stage__name: str
    stage__position: int
    state: str
    branch: str
    files: list[str]
    exclusion: str
    affected: bool
    run_id: int | None
    run__status: str
    run__inputs_digest: str
    inputs_digest: str
    edition: int
    environment__edition: int


class _Stored:
    """The rows of some campaigns, from which each takes those that concern it."""

    def __init__(self, ids: Collection[int], changes: Sequence[OutputChange]) -> None:
        campaigns = Campaign.objects.select_related("repository", "revision")
        campaigns = campaigns.defer("repository__problems", "revision__dropped")
        self._campaigns = campaigns.in_bulk(ids)
        # Until a campaign's revision is built, any of its environments may turn out to be affected.
        self._building = {pk for pk, each in self._campaigns.items() if each.revising_because or not each.revision_id}
        rollouts = Rollout.objects.filter(Q(affected=True) | Q(campaign__in=self._building), campaign__in=ids)
        self._rows = defaultdict(list)
        found = map(_Row, *columns.read(rollouts, _Row._fields).values())
        for row in sorted(found, key=lambda row: row.environment__name):
            self._rows[row.campaign_id].append(row)
        files = {pk: [file for row in rows for file in row.files] for pk, rows in self._rows.items()}
        self._coupled = {pk for pk, its in files.items() if len(set(its)) < len(its)}

        self._changes = defaultdict(list)
        for change in changes:
            self._changes[change.rollout_id].append(change)
        self._planned_after = defaultdict(set)
        judged = OutputChange.runs_after.through.objects.filter(outputchange__in=changes)
        for run, change_id in judged.values_list("run", "outputchange"):
            self._planned_after[run].add(change_id)

        repositories = [each.repository_id for each in self._campaigns.values()]
        reads = Read.objects.filter(environment__repository__in=repositories)
        self._writers = defaultdict(list)
        pairs = set(reads.values_list("environment", links.WRITER))
        for reader, writer in sorted(pair for pair in pairs if pair[1] not in (None, pair[0])):
            self._writers[reader].append(writer)
        is_in_doubt = any(writer is None for _, writer in pairs)
        unmatched = list(links.unmatched(reads).values_list("environment", "problem")) if is_in_doubt else []
        self._unmatched = {reader for reader, _ in unmatched}
        self._unresolved = {reader for reader, problem in unmatched if problem}
        unplaced = links.unplaced(Environment.objects.filter(repository__in=repositories))
        self._unplaced = set(unplaced.order_by().values_list("pk", flat=True) if unmatched else ())

    def parties(self, own: Outline, others: Collection[int]) -> list[Party]:
        positions = {stage.name: stage.position for stage in own.stages}
        found = [self._party(row, positions, is_own=True) for row in self._rows[own.campaign.pk] if row.affected]
        found += [self._party(row, positions, is_own=False) for row in self._bearing_on(found, others)]
        by_environment = {party.environment_id: party for party in found}
        for party in found:
            party.writers = [by_environment[pk] for pk in self._writers[party.environment_id] if pk in by_environment]
        files = [file for party in found for file in party.files]
        for members in coupling.groups(found, lambda party: party.files) if len(set(files)) < len(files) else ():
            released_at = max(each.released_at for each in members)
            for party in members:
                party.group, party.released_at = members[0].id, released_at
        return found

    def _bearing_on(self, own: Sequence[Party], others: Collection[int]) -> list[_Row]:
        """The rows of other campaigns that these read, also through further ones. In any doubt, all of them."""
        rows = [row for pk in sorted(others) for row in self._rows[pk]]
        read = links.reached(self._writers, *(party.environment_id for party in own))
        if read.isdisjoint(self._unmatched) and self._coupled.isdisjoint([*others, *(p.campaign_id for p in own)]):
            return [row for row in rows if row.environment_id in read]
        return rows

    def _party(self, row: _Row, positions: Mapping[str, int], *, is_own: bool) -> Party:
        campaign = self._campaigns[row.campaign_id]
        position = positions.get(row.stage__name, row.stage__position)
        stands = row.run__inputs_digest == row.inputs_digest and row.edition == row.environment__edition
        # New targets reopen what was promoted, and may change its outputs again.
        state = RolloutState.WAITING if not is_own and _is_being_reshaped(campaign) else row.state
        is_abandoned = campaign.status == Campaign.Status.ABANDONED and state != RolloutState.WAITING
        party = Party(
            id=row.id,
            campaign_id=row.campaign_id,
            environment_id=row.environment_id,
            name=links.label(row.environment__name, campaign.repository.name, is_here=is_own),
            position=position,
            state=state,
            files=[(row.campaign_id, row.branch, file) for file in row.files],
            is_excluded=bool(row.exclusion),
            is_left=not is_own and (bool(campaign.set_aside) or not (campaign.is_open or is_abandoned)),
            is_abandoned=is_abandoned,
            run_id=row.run_id,
            run_status=row.run__status if stands and (is_own or row.campaign_id not in self._building) else "",
            planned_after=self._planned_after[row.run_id] if row.run_id else set(),
            has_unresolved_read=row.environment_id in self._unresolved,
            has_unmatched_read=row.environment_id in self._unmatched,
            is_placed=row.environment_id not in self._unplaced,
            group=row.id,
            released_at=position if state == RolloutState.WAITING else -1,
        )
        for change in self._changes[row.id]:
            if change.settled_after_run is None:
                party.changing = change.outputs
            else:
                party.settled[change.pk] = change.settled_after_run
        return party


def _is_being_reshaped(campaign: Campaign) -> bool:
    built = campaign.revision
    is_other = built is not None and (built.upgrades, built.fixes) != (campaign.upgrades, campaign.fixes)
    return campaign.is_open and is_other
