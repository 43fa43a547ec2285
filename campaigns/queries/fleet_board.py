"""A fleet as a whole: its state, its grid, and each stage that is open in some repository."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import QuerySet

from campaigns.audit.snapshot import snapshot
from campaigns.digests import digest
from campaigns.gate import fleet_endings
from campaigns.gate.checks import CheckName
from campaigns.models import Campaign, CampaignStage, Fleet, User
from campaigns.queries import fleet_members, fleet_remarks
from campaigns.queries.fleet_members import Cell, Member, OpenGate
from campaigns.queries.situation import Situation
from runners.words import listed

# What the fleet's status tells first. Approval comes after the plans, so that one approval can cover them all.
_TROUBLES = ("abandoned", "error", "blocked", "cancelled")
_URGENCY = {state: rank for rank, state in enumerate((*_TROUBLES, "running", "approval", "ready", "promoted"))}
_PLACES_SHOWN = 3


@dataclass
class Line:
    """The same finding, hazard or error, in every repository that has it."""

    stage: str
    action: str  # empty for an error
    subject: str
    is_waived: bool
    environments: int = 0
    campaigns: list[Campaign] = field(default_factory=list)
    places: list[tuple[str, int | None]] = field(default_factory=list)  # the first, each with the id of its run
    fingerprints: set[str] = field(default_factory=set)
    read_by: list[str] = field(default_factory=list)  # for a changed output, each environment's readers in words
    waivers: dict[str, None] = field(default_factory=dict)  # who waived it and why, each once

    @property
    def has_more_places(self) -> bool:
        return self.environments > len(self.places)

    @property
    def key(self) -> str:
        """Names it in a waiver. The evidence digests say in which environments."""
        return digest(self.stage, self.action, self.subject, self.is_waived)[:32]


@dataclass(frozen=True)
class OpenStage:
    """A stage, with its gate in each repository where it is open. Those that are set aside are left out."""

    fleet: Fleet
    name: str
    gates: dict[Campaign, OpenGate]
    to_come: list[Campaign]  # those that have yet to reach it

    @property
    def most_automatic(self) -> CampaignStage | None:
        """The stage as it is in the repository where an approval sets the most in motion."""
        stages = (gate.stage for gate in self.gates.values())
        return max(stages, key=lambda stage: (stage.promotes_itself, stage.merges_itself), default=None)

    @property
    def tested(self) -> int:
        return sum(gate.tested for gate in self.gates.values())

    @cached_property
    def remarks(self) -> list[tuple[str, list[Campaign]]]:
        """Each with the repositories of which it is true."""
        found = defaultdict(list)
        for campaign, gate in self.gates.items():
            for remark in (*fleet_remarks.of_campaign(campaign, self.fleet), *gate.remarks):
                found[remark].append(campaign)
        return list(found.items())

    @property
    def excluded(self) -> int:
        return sum(gate.excluded for gate in self.gates.values())

    @property
    def untested(self) -> list[str]:
        return [f"{each.repository}: {name}" for each, gate in self.gates.items() for name in gate.untested]

    @cached_property
    def lines(self) -> list[Line]:
        """Errors come first, then what is still to be waived, and of each the most widespread."""
        found: dict[tuple[str, str, bool], Line] = {}
        for campaign, gate in self.gates.items():
            for problem in gate.problems:
                key = problem.action, problem.subject, bool(problem.waiver)
                line = found.get(key) or found.setdefault(key, Line(self.name, *key))
                line.environments += problem.count
                line.fingerprints.update(problem.fingerprints)
                line.read_by += (f"In {campaign.repository}, {sentence}" for sentence in problem.read_by)
                if problem.waiver:
                    line.waivers[problem.waiver] = None
                if campaign not in line.campaigns[-1:]:
                    line.campaigns.append(campaign)
                for name, run_id in problem.places[: _PLACES_SHOWN - len(line.places)]:
                    line.places.append((f"{campaign.repository}: {name}", run_id))
        return sorted(found.values(), key=lambda line: (bool(line.action), line.is_waived, -line.environments))

    def fingerprints(self, keys: Collection[str]) -> set[str]:
        """Of the lines with these keys. A key that no line has is passed on as it is, for the workflow to refuse."""
        lines = {line.key: line for line in self.lines}
        found = {key for key in keys if key not in lines}
        return found.union(*(lines[key].fingerprints for key in keys if key in lines))

    @property
    def obstacles(self) -> list[tuple[CheckName, str, list[Campaign]]]:
        """Each check that fails somewhere, with its detail in the first such repository, and all of those."""
        found: dict[CheckName, list[Campaign]] = defaultdict(list)
        for campaign, gate in self.gates.items():
            for name in gate.failing:
                found[name].append(campaign)
        return [(name, self.gates[found[name][0]].failing[name], found[name]) for name in CheckName if name in found]

    @property
    def decisions(self) -> list[tuple[str, str, str, int]]:
        """Who, the kind, their comment, and in how many repositories it stands."""
        counts = Counter(decision for gate in self.gates.values() for decision in gate.decisions)
        return [(*decision, count) for decision, count in counts.items()]

    @property
    def is_reviewed(self) -> bool:
        return any(gate.approvals_needed or gate.decisions for gate in self.gates.values())

    @property
    def awaited(self) -> list[str]:
        return sorted({name for gate in self.gates.values() for name in gate.awaited})

    def reviewable(self, user: User) -> dict[int, str]:
        """The digests, by the campaign's id, where every plan has a verdict and this person may review."""
        return {each.pk: g.digest for each, g in self.gates.items() if g.is_planned and user.username in g.able}

    def waivable(self, user: User) -> dict[int, str]:
        found = {each.pk for line in self.lines if line.action and not line.is_waived for each in line.campaigns}
        return {each.pk: g.digest for each, g in self.gates.items() if each.pk in found and user.username in g.able}

    @property
    def promotable(self) -> dict[int, str]:
        return {campaign.pk: gate.digest for campaign, gate in self.gates.items() if gate.may_be_promoted}


@dataclass(frozen=True, eq=False)
class Board:
    fleet: Fleet
    members: list[Member]

    @cached_property
    def awaited(self) -> list[Member]:
        """Those that the fleet has yet to see through. An abandoned one holds the others up until it is set aside."""
        unfinished = (Campaign.Status.OPEN, *([Campaign.Status.ABANDONED] if self.fleet.in_step else []))
        return [each for each in self.members if each.campaign.status in unfinished and not each.campaign.set_aside]

    @cached_property
    def stages(self) -> list[str]:
        """Those that some repository takes part in, in order."""
        used = {(cell.stage.position, cell.stage.name) for each in self.members for cell in each.cells if cell.state}
        return list(dict.fromkeys(name for _, name in sorted(used)))

    @cached_property
    def open_stages(self) -> list[OpenStage]:
        found = [self.stage(name) for name in self.stages]
        return [stage for stage in found if stage.gates]

    def stage(self, name: str) -> OpenStage:
        gates, to_come = {}, []
        for member in self.awaited:
            if member.gate and member.gate.stage.name == name:
                gates[member.campaign] = member.gate
            elif any(_is_to_come(cell, name) for cell in member.cells) and member.campaign.is_open:
                to_come.append(member.campaign)
        return OpenStage(self.fleet, name, gates, to_come)

    def line(self, key: str) -> Line | None:
        return next((line for stage in self.open_stages for line in stage.lines if line.key == key), None)

    def rows(self, having: Line | None = None) -> list[tuple[Member, dict[str, Cell | None]]]:
        """The grid, or its repositories that have a finding. Those in trouble come first."""
        found = []
        members = [each for each in self.members if having is None or each.campaign in having.campaigns]
        for member in sorted(members, key=lambda each: not is_in_trouble(each)):
            cells = {cell.stage.name: cell for cell in member.cells if cell.state}
            found.append((member, {name: cells.get(name) for name in self.stages}))
        return found

    @property
    def progress(self) -> list[tuple[str, int, int]]:
        """For each stage: its name, the repositories that have promoted it, and those that take part in it."""
        cells = [cell for each in self.members if not each.campaign.set_aside for cell in each.cells if cell.state]
        promoted = Counter(cell.stage.name for cell in cells if cell.stage.status == CampaignStage.Status.PROMOTED)
        total = Counter(cell.stage.name for cell in cells)
        return [(name, promoted[name], total[name]) for name in self.stages]

    @cached_property
    def foremost(self) -> list[Member]:
        """Those whose situation the fleet's status tells."""
        first = min(self.awaited, key=_rank, default=None)
        return [each for each in self.awaited if first and _rank(each) == _rank(first)]

    @cached_property
    def situation(self) -> Situation:
        if not self.fleet.is_open:
            return Situation(self.fleet.status, f"This fleet is {self.fleet.status}. {self._outcomes()}")
        if not self.foremost:
            return Situation("waiting", f"Only repositories that are set aside are left. {self._outcomes()}")
        first = self.foremost[0].situation
        alike = [each for each in self.foremost if each.situation.sentence == first.sentence]
        if first.state == Campaign.Status.ABANDONED:
            advice = "Later stages wait until an approver sets that aside."
            return Situation("blocked", f"The campaign is abandoned in {_names(alike)}. {advice}")
        if first.state == "running" and len(self.foremost) > 1:
            return Situation("running", f"At work in {_names(self.foremost)}.")
        return Situation(first.state, f"In {_names(alike)}: {first.sentence}", first.needs, first.step)

    def needs(self, user: User) -> bool:
        """A stage that waits for other repositories asks for nobody yet, unless it is in trouble."""
        due = (each for each in self.awaited if is_in_trouble(each) or not each.is_held)
        return self.fleet.is_open and any(member.needs(user) for member in due)

    @property
    def version(self) -> str:
        """Changes whenever any of this does."""
        members = [(each.version, each.situation.sentence) for each in self.members]
        # The clock and the other repositories change these.
        gates = [each.gate for each in self.members if each.gate]
        checks = [(list(gate.failing.values()), [each.waiver for each in gate.problems]) for gate in gates]
        return digest(self.fleet.status, self.fleet.title, self.fleet.upgrades, members, checks)[:16]

    def _outcomes(self) -> str:
        return str(fleet_endings.of(self.fleet, [member.campaign for member in self.members]))


def load(fleet_id: int, *, kept: bool = True) -> Board | None:
    """Without `kept`, every campaign is read anew."""
    boards = _load(Fleet.objects.filter(pk=fleet_id), kept=kept)
    return boards[0] if boards else None


def of_open_fleets() -> list[Board]:
    """Newest first."""
    return _load(Fleet.objects.filter(status=Campaign.Status.OPEN), kept=True)


def _load(wanted: QuerySet[Fleet], *, kept: bool) -> list[Board]:
    # One snapshot, so that no member is kept under the fingerprint of another moment.
    with snapshot():
        fleets = list(wanted.select_related("created_by", "rule").order_by("-pk"))
        members = fleet_members.of([fleet.pk for fleet in fleets], kept=kept) if fleets else {}
    return [Board(fleet, members[fleet.pk]) for fleet in fleets]


def is_in_trouble(member: Member) -> bool:
    return member.situation.state in _TROUBLES


def _is_to_come(cell: Cell, name: str) -> bool:
    return cell.stage.name == name and cell.stage.status == CampaignStage.Status.WAITING


def _rank(member: Member) -> tuple[bool, int]:
    return member.is_held and not is_in_trouble(member), _URGENCY.get(member.situation.state, len(_URGENCY))


def _names(members: Iterable[Member]) -> str:
    return listed(member.campaign.repository.name for member in members)
