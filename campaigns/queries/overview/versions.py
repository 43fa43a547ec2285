"""How much is up to date in each stage, and what is furthest behind. It judges a version as Inventory does."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import msgspec
from django.db.models import Aggregate, QuerySet, TextField
from django.db.models.functions import Cast

from campaigns.models import AvailableVersions, Environment, Repository, Stage
from campaigns.models.release import release_source
from campaigns.queries import sources
from runners.spec import UpgradeKind

MOST_LISTED = 5
_STATES = ("up_to_date", "unknown", "patch", "minor", "major")  # from best to worst


@dataclass(frozen=True)
class StageVersions:
    """Counts of uses. A use is one environment's use of one source, at the version that is furthest behind."""

    stage: str | None
    up_to_date: int = 0
    patch: int = 0  # this and the next two are behind, by the step to the newest release
    minor: int = 0
    major: int = 0
    unknown: int = 0

    @property
    def uses(self) -> int:
        return self.up_to_date + self.patch + self.minor + self.major + self.unknown

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means all."""
        return 100 * self.up_to_date // self.uses if self.uses else 0


@dataclass(frozen=True)
class Behind:
    """A source, at the use that is furthest from its newest release."""

    kind: UpgradeKind
    source: str
    version: str  # as Inventory shows it, so it may be a range
    newest: str
    step: str
    releases: int
    repository_id: int
    repository: str
    uses_behind: int  # at any version, in every repository
    repositories_behind: int


@dataclass(frozen=True)
class Versions:
    stages: list[StageVersions]
    furthest_behind: list[Behind]
    sources_behind: int
    repositories: int
    unscanned_repositories: int  # no scan has ended well, so nothing of them is counted
    failing_repositories: int  # counted as of their last good scan
    unreadable_environments: int


class _Judged(NamedTuple):
    product: str
    version: str
    state: str  # a count of `StageVersions`
    newest: str = ""
    releases: int = 0

    @property
    def distance(self) -> tuple[int, int]:
        return _STATES.index(self.state), self.releases


@dataclass
class _Lag:
    uses: int = 0
    places: dict[_Judged, set[int]] = field(default_factory=lambda: defaultdict(set))  # the ids of repositories


class _Ids(Aggregate):
    """The group's ids with commas between them, which is far cheaper to load than a row for each."""

    template = "STRING_AGG(%(expressions)s::text, ',')"
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **options: Any) -> Any:
        return self.as_sql(compiler, connection, template="GROUP_CONCAT(%(expressions)s)", **options)


def load(stages: Sequence[Stage]) -> Versions:
    repositories = Repository.objects.filter(archived_at=None).only("name", "scanned_at", "scan_error").in_bulk()
    environments = Environment.objects.in_use().order_by()
    unreadable = set(map(str, environments.exclude(unreadable="").values_list("pk", flat=True)))
    judge = _Judge(repositories)
    pinned: dict[tuple[int, int | None, str, str, str], list[tuple[_Judged, str]]] = defaultdict(list)
    for owner, stage, kind, name, written, ids in _pinned(environments):
        judged = judge.of(owner, kind, name, written)
        pinned[owner, stage, kind, name, judged.product].append((judged, ids))

    counts: dict[int | None, Counter[str]] = defaultdict(Counter)
    lags: dict[tuple[str, str, str, str], _Lag] = defaultdict(_Lag)
    for (owner, stage, kind, name, product), found in pinned.items():
        for judged, users in _by_worst_pin(found):
            # The file that could not be read may hold another pin.
            doubtful = len(users & unreadable) if judged.state == "up_to_date" else 0
            counts[stage]["unknown"] += doubtful
            counts[stage][judged.state] += len(users) - doubtful
            if judged.releases:
                lag = lags[kind, name, product, release_source(owner, name)]
                lag.uses += len(users)
                lag.places[judged].add(owner)

    behind = [_furthest(kind, name, lag, repositories) for (kind, name, _, _), lag in lags.items()]
    behind.sort(key=lambda it: (-_STATES.index(it.step), -it.releases, it.source, it.repository, it.version))
    names: dict[int | None, str | None] = {stage.pk: stage.name for stage in stages}
    scanned = [repository for repository in repositories.values() if repository.scanned_at]
    return Versions(
        stages=[StageVersions(name, **counts[pk]) for pk, name in (names | {None: None}).items() if pk in counts],
        furthest_behind=behind[:MOST_LISTED],
        sources_behind=len(behind),
        repositories=len(repositories),
        unscanned_repositories=len(repositories) - len(scanned),
        failing_repositories=sum(bool(repository.scan_error) for repository in scanned),
        unreadable_environments=len(unreadable),
    )


def _pinned(environments: QuerySet[Environment]) -> Iterator[tuple[int, int | None, str, str, str, str]]:
    """Each repository, stage, kind, source and version or constraint, with the ids of its environments."""
    pins = sources.written_pins().filter(environment__ignored=False, environment__missing=False)
    pins = pins.filter(environment__repository__archived_at=None)
    groups = pins.values_list("environment__repository", "environment__stage", "kind", "source", "written")
    yield from groups.annotate(ids=_Ids("environment"))
    tools = environments.values_list("repository", "stage", *sources.TOOL_COLUMNS)
    for owner, stage, *columns, ids in tools.annotate(ids=_Ids("pk")):
        for kind, name, version in sources.tools(*columns):
            yield owner, stage, kind.value, name, version, ids


def _by_worst_pin(found: list[tuple[_Judged, str]]) -> Iterator[tuple[_Judged, set[str]]]:
    """An environment that pins one source in several ways counts once, with the pin that is furthest behind."""
    counted: set[str] = set()
    for judged, ids in sorted(found, key=lambda each: each[0].distance, reverse=True):
        users = set(ids.split(",")) - counted
        counted |= users
        if users:
            yield judged, users


def _furthest(kind: str, name: str, lag: _Lag, repositories: dict[int, Repository]) -> Behind:
    worst = max(lag.places, key=lambda judged: (judged.distance, judged.version))
    repository = min((repositories[pk] for pk in lag.places[worst]), key=str)
    return Behind(
        kind=UpgradeKind(kind),
        source=name,
        version=worst.version,
        newest=worst.newest,
        step=worst.state,
        releases=worst.releases,
        repository_id=repository.pk,
        repository=repository.name,
        uses_behind=lag.uses,
        repositories_behind=len(set().union(*lag.places.values())),
    )


class _Judge:
    """Most repositories are offered the same releases, so each list is read once, and each version judged once."""

    def __init__(self, repositories: dict[int, Repository]) -> None:
        self._repositories = repositories
        self._judged: dict[tuple[str, str, str, int], _Judged] = {}

        @cache
        def read(releases: str, error: str) -> AvailableVersions:
            return AvailableVersions(releases=msgspec.json.decode(releases), error=error)

        lists = AvailableVersions.objects.filter(repository__in=repositories)
        rows = lists.values_list("repository", "kind", "source", Cast("releases", TextField()), "error")
        self._lists = {(owner, kind, name): read(releases, error) for owner, kind, name, releases, error in rows}

    def of(self, owner: int, kind: str, name: str, written: str) -> _Judged:
        available = self._lists.get((owner, kind, name))
        key = kind, name, written, id(available)
        if key not in self._judged:
            product, use = sources.use_of(UpgradeKind(kind), name, written, None, 1, available)
            source = sources.Source(self._repositories[owner], UpgradeKind(kind), name, product, [use], available)
            if source.behind:
                self._judged[key] = _Judged(product, use.label, source.step, source.newer[-1], source.behind)
            else:
                self._judged[key] = _Judged(product, use.label, "up_to_date" if source.is_up_to_date else "unknown")
        return self._judged[key]
