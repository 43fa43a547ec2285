"""Each campaign of a fleet in brief. A process keeps these, and works out again only those that may have changed.

The fleet's own check is left out of what is kept, and added for each request. It changes whenever any repository
passes a stage, and would outdate all the others.
"""

from collections import OrderedDict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from threading import Lock

from campaigns.gate import fleet_order, fleet_soak, outline, timing
from campaigns.gate.checks import CheckName, Gate
from campaigns.gate.facts import Facts
from campaigns.models import Campaign, CampaignStage, Delivery, Review, RolloutState, User
from campaigns.queries import blockers, board, fingerprints, fleet_remarks, situation
from campaigns.queries.fingerprints import Validity
from campaigns.queries.situation import Situation

MOST_KEPT = 5000
_PLACES_KEPT = 3


@dataclass(frozen=True)
class Cell:
    """One stage in one repository."""

    stage: CampaignStage
    state: str
    note: str = ""


@dataclass(frozen=True)
class Problem:
    """A finding, a hazard or an error, in one repository."""

    action: str  # empty for an error
    subject: str
    count: int
    places: list[tuple[str, int | None]]  # the first environments, each with the id of its run
    fingerprints: Collection[str] = ()
    read_by: Sequence[str] = ()
    waiver: str = ""  # in words


@dataclass(frozen=True)
class OpenGate:
    stage: CampaignStage
    digest: str
    failing: dict[CheckName, str]
    tested: int
    untested: list[str]
    excluded: int
    approvals_needed: int
    decisions: list[tuple[str, str, str]]  # who, the kind, and their comment
    able: list[str]
    awaited: list[str]
    problems: list[Problem]
    remarks: list[str]

    @property
    def is_planned(self) -> bool:
        return CheckName.PLANNED not in self.failing

    @property
    def may_be_promoted(self) -> bool:
        """Stale plans are no obstacle, since a promotion plans them again."""
        return self.failing.keys() <= {CheckName.FRESH}


@dataclass(frozen=True)
class Member:
    campaign: Campaign
    situation: Situation
    cells: list[Cell]
    gate: OpenGate | None
    version: str  # of all that it was made from, but for the fleet's check
    validity: Validity

    @property
    def is_held(self) -> bool:
        """Whether its open stage waits for other repositories."""
        return self.gate is not None and CheckName.FLEET in self.gate.failing

    def needs(self, user: User) -> bool:
        able, awaited = (self.gate.able, self.gate.awaited) if self.gate else ([], [])
        return situation.needs(user, self.situation, able, awaited)


_kept: OrderedDict[int, Member] = OrderedDict()
_lock = Lock()


def of(fleet_ids: Collection[int], *, kept: bool = True) -> dict[int, list[Member]]:
    """By the id of each fleet, in the order of the repositories' names. Call it in a snapshot."""
    campaigns = Campaign.objects.filter(fleet__in=fleet_ids).order_by("repository__name")
    rows = list(campaigns.values_list("pk", "fleet"))
    present = fingerprints.of([row[0] for row in rows], with_fleets=False)
    failed = Delivery.objects.filter(status=Delivery.Status.FAILED, promotion__stage__campaign__fleet__in=fleet_ids)
    undelivered = set(failed.values_list("promotion__stage__campaign", flat=True))
    holdups = fleet_order.load(fleet_ids)
    soaks = fleet_soak.begun(fleet_ids, holdups)
    versions = {pk: f"{present[pk]}-{pk in undelivered}-{soaks.get(fleet, [])}" for pk, fleet in rows}
    known = {
        pk: old
        for pk, version in versions.items()
        if kept and (old := _kept.get(pk)) and old.version == version and old.validity.covers(present[pk].taken_at)
    }
    if due := [pk for pk in versions if pk not in known]:
        granted = situation.approvers()
        for facts in Facts.of_each(outline.load_each(due, present[due[0]].taken_at)):
            pk = facts.campaign.pk
            known[pk] = _member(replace(facts, holdups=None), granted, versions[pk], undelivered=pk in undelivered)
    _keep(known)
    found: dict[int, list[Member]] = {pk: [] for pk in fleet_ids}
    for pk, fleet in rows:
        found[fleet].append(_with_fleet_check(known[pk], holdups.get(fleet, [])))
    return found


def forget() -> None:
    with _lock:
        _kept.clear()


def _keep(members: dict[int, Member]) -> None:
    with _lock:
        for pk, member in members.items():
            _kept[pk] = member
            _kept.move_to_end(pk)
        while len(_kept) > max(MOST_KEPT, len(members)):
            _kept.popitem(last=False)


def _with_fleet_check(member: Member, holdups: list[fleet_order.Holdup]) -> Member:
    gate = member.gate
    found = fleet_order.before(gate.stage, [cell.stage for cell in member.cells], holdups) if gate else []
    if not (gate and found):
        return member
    why = fleet_order.sentence(found)
    failing = dict(gate.failing)
    if gate.stage.soak_hours:  # what was worked out without the fleet's check is too early
        failing[CheckName.SOAKED] = timing.awaiting_the_fleet(gate.stage)
    is_soaking = CheckName.SOAKED in gate.failing and member.situation.sentence.endswith(gate.failing[CheckName.SOAKED])
    member = replace(member, gate=replace(gate, failing={**failing, CheckName.FLEET: why}))
    if member.situation.step != "promote" and not is_soaking:
        return member
    cells = [replace(cell, state="waiting") if cell.stage == gate.stage else cell for cell in member.cells]
    return replace(member, situation=Situation("waiting", f"{gate.stage} waits. {why}"), cells=cells)


def _member(facts: Facts, granted: dict[int, list[User]], version: str, *, undelivered: bool) -> Member:
    gate = board.open_gate(facts)
    now = situation.of(facts, gate, undelivered=undelivered)
    return Member(
        campaign=facts.campaign,
        situation=now,
        cells=[_cell(facts, stage, gate, now) for stage in facts.stages],
        gate=_open_gate(facts, gate, granted) if gate else None,
        version=version,
        validity=fingerprints.validity(facts, gate),
    )


def _cell(facts: Facts, stage: CampaignStage, gate: Gate | None, now: Situation) -> Cell:
    if gate and gate.stage == stage:
        passing = sum(bool(each.run and each.run_stands and each.run.passes) for each in gate.tested)
        deferred = len(facts.order_of_readers(stage).deferred)
        later = f", {deferred} left for later" if deferred else ""
        return Cell(stage, now.state, f"{passing} of {len(gate.tested)} pass{later}")
    if stage.status == CampaignStage.Status.SKIPPED:
        return Cell(stage, "")
    if stage.status != CampaignStage.Status.PROMOTED:
        return Cell(stage, "waiting" if facts.campaign.is_open else "unpromoted")
    members = [each for each in facts.members(stage) if not each.exclusion]
    confirmed = sum(each.state == RolloutState.CONFIRMED for each in members)
    state = "confirmed" if members and confirmed == len(members) else "promoted"
    unmerged = sum(each.state == RolloutState.PROMOTED for each in members)
    due = f", {unmerged} not merged" if unmerged else ""
    return Cell(stage, state, f"{confirmed} of {len(members)} confirmed{due}")


def _open_gate(facts: Facts, gate: Gate, granted: dict[int, list[User]]) -> OpenGate:
    reviewers = situation.reviewers(facts, granted)[gate.stage.pk]
    return OpenGate(
        stage=gate.stage,
        digest=gate.digest,
        failing={check.name: check.detail for check in gate.failing},
        tested=len(gate.tested),
        untested=[str(rollout) for rollout in gate.untested],
        excluded=len(gate.judged) - len(gate.tested),
        approvals_needed=gate.approvals_needed,
        decisions=[(review.by.username, review.kind, review.comment) for review in gate.decisions],
        able=[user.username for user in reviewers.able],
        awaited=[user.username for user in reviewers.undecided(gate)],
        problems=_problems(gate),
        remarks=fleet_remarks.of_gate(facts, gate),
    )


def _problems(gate: Gate) -> list[Problem]:
    found = []
    for error in blockers.shared_errors(gate):
        places = [(str(each), each.run_id) for each in error.rollouts[:_PLACES_KEPT]]
        found.append(Problem("", error.message, len(error.rollouts), places))
    for shared in blockers.shared_blockers(gate):
        places = [(str(each), each.run_id) for each in shared.rollouts[:_PLACES_KEPT]]
        action, subject, waiver = shared.blocker.action, shared.blocker.subject, _in_words(shared.waiver)
        found.append(Problem(action, subject, len(shared.rollouts), places, shared.variants, shared.read_by, waiver))
    return found


def _in_words(waiver: Review | None) -> str:
    return f"{waiver.by} until {waiver.expires_at:%Y-%m-%d %H:%M} UTC: {waiver.comment}" if waiver else ""
