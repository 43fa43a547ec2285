"""The matrix of sources by stage, and where one source is pinned."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import F, Prefetch, Q, QuerySet

from campaigns.models import AvailableVersions, Environment, Pin, Repository, Stage
from campaigns.queries.sources import Source, Use
from runners.spec import RootKind, UpgradeKind


@dataclass(frozen=True)
class Cell:
    stage: Stage | None
    uses: list[Use]
    unread: list[Environment]  # those that may use the source in a file that could not be read


@dataclass(frozen=True)
class Row:
    source: Source
    cells: list[Cell]

    @property
    def is_up_to_date(self) -> bool:
        return self.source.is_up_to_date and not any(cell.unread for cell in self.cells)


@dataclass(frozen=True)
class Trouble:
    """The sources whose last check failed in the same way."""

    error: str
    lists: list[AvailableVersions]

    @property
    def names(self) -> list[str]:
        """Each repository has a list of its own for a source."""
        return list(dict.fromkeys(map(str, self.lists)))


def matching(sources: Iterable[Source], *, kind: str = "", text: str = "", only: str = "") -> list[Source]:
    words = text.lower().split()
    return [
        source
        for source in sources
        if kind in ("", source.kind)
        and all(word in f"{source.name} {source.product}".lower() for word in words)
        and (only != "skewed" or source.is_skewed)
        and (only != "behind" or source.behind)
    ]


def unreadable() -> list[Environment]:
    """The environments with a file that the scan could not read, each with the pins that it did find."""
    environments = Environment.objects.in_use().exclude(unreadable="")
    return list(environments.prefetch_related(Prefetch("pins", Pin.objects.defer("hashes"))))


def columns(sources: Sequence[Source], unread: Sequence[Environment]) -> list[Stage | None]:
    """The stages that may use any of these, and last None for environments that have no stage."""
    used = {use.stage_id for source in sources for use in source.uses}
    repositories = {pk for source in sources for pk in source.repository_ids}
    used |= {environment.stage_id for environment in unread if environment.repository_id in repositories}
    return [stage for stage in (*Stage.objects.all(), None) if (stage.pk if stage else None) in used]


def rows(sources: Iterable[Source], stages: Sequence[Stage | None], unread: Sequence[Environment]) -> list[Row]:
    return [Row(source, [_cell(source, stage, unread) for stage in stages]) for source in sources]


def _cell(source: Source, stage: Stage | None, unread: Sequence[Environment]) -> Cell:
    stage_id = stage.pk if stage else None
    repositories = set(source.repository_ids)
    here = [each for each in unread if each.stage_id == stage_id and each.repository_id in repositories]
    uses = [use for use in source.uses if use.stage_id == stage_id]
    return Cell(stage, uses, [environment for environment in here if _may_hide(environment, source)])


def _may_hide(environment: Environment, source: Source) -> bool:
    """Only a lock file settles a version, since the file that could not be read may narrow or repeat any pin."""
    if source.kind.is_a_tool:
        return False
    return not any(pin.source == source.name and pin.locked for pin in environment.pins.all())


def troubles(sources: Iterable[Source]) -> list[Trouble]:
    failed = defaultdict(list)
    for available in dict.fromkeys(source.available for source in sources):
        if available and available.error:
            failed[available.error].append(available)
    return [Trouble(error, lists) for error, lists in failed.items()]


def users(repository: Repository, kind: str, name: str) -> QuerySet[Environment]:
    """The environments that use a source, each with the pins that name it as `found`."""
    pins = Pin.objects.filter(kind=kind).defer("hashes").order_by("file", "line")
    if kind == UpgradeKind.ENGINE:
        using = Q(engine__startswith=f"{name}@")
    elif kind == UpgradeKind.TERRAGRUNT:
        using = Q(kind=RootKind.TERRAGRUNT)
    else:
        pins = pins.filter(source=name)
        using = Q(pk__in=pins.values("environment"))
    environments = repository.environments.in_use().filter(using).select_related("stage")
    in_order = environments.order_by(F("stage__position").asc(nulls_last=True), "name")
    return in_order.prefetch_related(Prefetch("pins", pins, to_attr="found"))
