"""The releases that a rule asks for, before regard to what is open already."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from campaigns.models import Rule, windows
from campaigns.rules import patterns
from campaigns.rules.holdings import Estate, Holding, Offered, Source
from runners.source.addresses import short_name
from runners.source.constraints import Version
from runners.spec import Upgrade, UpgradeKind
from runners.words import counted, listed

# What one campaign moves to one target: a kind, a source, and the product of its tags.
Line = tuple[str, str, str]


def line_of(kind: str, source: str, product: str) -> Line:
    """A person may have typed the address without `.git`. An environment has one engine, whatever its name."""
    return kind, "" if kind == UpgradeKind.ENGINE else source.removesuffix(".git"), product


@dataclass(eq=False)
class Move:
    """One release, for the repositories in which it is the newest that the rule allows some environment."""

    upgrade: Upgrade
    line: Line
    token: str  # its `Opening.target`
    seen_at: datetime
    version: Version | None = None  # this and the source are None for `init -upgrade`
    source: Source | None = None
    repositories: set[int] = field(default_factory=set)
    holdings: list[Holding] = field(default_factory=list)

    def moving(self, repository: int, estate: Estate) -> set[int]:
        if self.source is None:
            return estate.staged[repository]
        return {pk for holding in self.holdings for pk in holding.environments.get(repository, ())}

    def held_back(self, repository: int, estate: Estate) -> set[int]:
        """The environments that it must not reach: the step is too large for them, downward, or of unknown size."""
        if self.source is None:
            return set()
        moving = self.moving(repository, estate)
        if self.upgrade.kind.is_a_tool:  # for any other it could be a change of engine
            return estate.staged[repository] - moving
        found = set(self.source.unknown.get(repository, ()))
        for holding in self.source.holdings:
            if holding.product == self.line[2] and holding.version != self.version:
                found |= holding.environments.get(repository, set())
        return found - moving


@dataclass
class Wishes:
    moves: list[Move] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # why there are no more
    is_incomplete: bool = False  # a source that has no move yet is about to get one


def covers(rule: Rule, kind: str, name: str) -> bool:
    return any(patterns.source_pattern(text).matches(kind, name) for text in rule.sources)


def of(rule: Rule, estate: Estate, now: datetime) -> Wishes:
    wishes = Wishes()
    repositories = _repositories(rule, estate, wishes)
    if not repositories:
        return wishes
    if rule.init_upgrade:
        _init_upgrade(rule, repositories & estate.locking, now, wishes)
        return wishes
    sources = [each for each in estate.sources if covers(rule, each.kind, each.name)]
    sources = [each for each in sources if not each.users.isdisjoint(repositories)]
    for text in rule.sources:
        if not any(patterns.source_pattern(text).matches(each.kind, each.name) for each in sources):
            wishes.reasons.append(f"No environment that has a stage uses {text}.")
    for text in rule.skip if sources else ():
        if not any(patterns.skip(text).is_for(each.kind, each.name) for each in sources):
            wishes.reasons.append(f"It skips nothing by {text}, which names none of its sources.")
    for source in sources:
        _add_source(rule, source, repositories, estate, now, wishes)
    wishes.moves.sort(key=lambda move: move.seen_at)
    return wishes


def names(repositories: Iterable[int], estate: Estate) -> str:
    return listed(sorted(estate.repositories[pk].name for pk in repositories))


def _repositories(rule: Rule, estate: Estate, wishes: Wishes) -> set[int]:
    covered = set() if rule.repositories else set(estate.repositories)
    for text in rule.repositories:
        pattern = patterns.wildcard(text)
        found = {pk for pk, repository in estate.repositories.items() if pattern.match(repository.name)}
        if not found:
            wishes.reasons.append(f"No repository is named {text}.")
        covered |= found
    if not estate.repositories:
        wishes.reasons.append("There is no repository yet.")
    failing = {pk for pk in covered if estate.repositories[pk].scan_error}
    if failing:
        wishes.reasons.append(f"It leaves out {names(failing, estate)}, which cannot be read.")
    # Those that are added together belong in one fleet.
    if unscanned := [pk for pk in covered - failing if estate.repositories[pk].scanned_at is None]:
        wishes.reasons.append(f"It waits for the first scan of {names(unscanned, estate)}.")
        return set()
    return covered - failing


def _init_upgrade(rule: Rule, repositories: set[int], now: datetime, wishes: Wishes) -> None:
    if not repositories:
        wishes.reasons.append("No environment that has a stage has a lock file, which init -upgrade would move.")
        return
    schedule = windows.parse(rule.schedule)
    if began := schedule.opened_at(now) or schedule.next_open(now):
        upgrade = Upgrade(UpgradeKind.INIT_UPGRADE)
        line = line_of(upgrade.kind, "", "")
        wishes.moves.append(Move(upgrade, line, began.isoformat(), began, repositories=repositories))


def _add_source(
    rule: Rule, source: Source, repositories: set[int], estate: Estate, now: datetime, wishes: Wishes
) -> None:
    name = short_name(source.name)
    # Each repository lists its own releases, and the first to answer must not get a campaign to itself.
    if not source.checking.isdisjoint(repositories):
        wishes.reasons.append(f"It waits while {name} is checked for new versions.")
        wishes.is_incomplete = True
        return
    reasons = []
    if unlisted := source.unlisted & repositories:
        reasons.append(f"No release of {name} is listed for {names(unlisted, estate)}. The Inventory says why.")
    if unknown := sum(len(source.unknown[pk]) for pk in source.unknown.keys() & repositories):
        reasons.append(f"It leaves out {counted(unknown, 'environment')} whose version of {name} is not known.")
    skips = [each for each in map(patterns.skip, rule.skip) if each.is_for(source.kind, source.name)]
    age = timedelta(hours=rule.min_age_hours)
    moves: dict[str, Move] = {}
    is_ripening = False
    for holding in source.holdings:
        if not (users := holding.environments.keys() & repositories):
            continue
        # With no minimum, even a release that was seen before the clock was set back is old enough.
        choice = _choose(holding.newer(rule.up_to), skips, now - age if age else None)
        if release := choice.release:
            if release.name not in moves:
                upgrade = Upgrade(source.kind, source.name, release.name)
                line = line_of(source.kind, source.name, holding.product)
                moves[release.name] = Move(upgrade, line, release.name, release.seen_at, release.version, source)
            moves[release.name].repositories |= users
            moves[release.name].holdings.append(holding)
        is_ripening |= choice.young is not None
        reasons.append(_why_no_further(rule, name, holding, choice))
    wishes.moves += moves.values()
    wishes.reasons += dict.fromkeys(filter(None, reasons))
    wishes.is_incomplete |= is_ripening and not moves


@dataclass
class _Choice:
    release: Offered | None = None
    young: Offered | None = None  # of the newer ones, the first that will be old enough


def _why_no_further(rule: Rule, name: str, holding: Holding, choice: _Choice) -> str:
    if young := choice.young:
        ripe_at = young.seen_at + timedelta(hours=rule.min_age_hours)
        return f"{name} {young.name} is too new until {ripe_at:%Y-%m-%d %H:%M} UTC."
    if choice.release:
        return ""
    if allowed := holding.newer(rule.up_to):
        return f"It skips {name} {allowed[0].name}."
    if beyond := holding.newer(Rule.Step.MAJOR):
        return f"{name} {beyond[0].name} is more than a {rule.up_to} step from {holding.version}."
    return ""


def _choose(newest_first: Sequence[Offered], skips: Sequence[patterns.Skip], seen_by: datetime | None) -> _Choice:
    choice = _Choice()
    for each in newest_first:
        if any(skip.matches(each.name) for skip in skips):
            continue
        if seen_by is None or each.seen_at <= seen_by:
            choice.release = each
            break
        if choice.young is None or each.seen_at < choice.young.seen_at:
            choice.young = each
    return choice
