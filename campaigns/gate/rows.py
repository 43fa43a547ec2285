"""Rollouts with their environments and latest runs, as plain values.

A gate reads every rollout of its campaign, and model instances of a thousand cost more than the rest of a page.
"""

import gc
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from operator import attrgetter
from typing import Self, TypeVar

from django.db.models import QuerySet
from msgspec import Struct

from campaigns.gate import columns
from campaigns.gate.columns import Column
from campaigns.models import CampaignStage, Rollout, Run
from campaigns.models.rollout import RolloutRules
from campaigns.models.run import RunRules

T = TypeVar("T")


class SettingsRow(Struct, gc=False):
    """In alphabetical order, which stored evidence digests depend on."""

    backend_files: list[str]
    backend_values: dict[str, str]
    branch: str
    engine: str
    path: str
    var_files: list[str]
    workspace: str


class EnvironmentRow(Struct, gc=False):
    name: str
    edition: int
    settings: SettingsRow


class RunRow(Struct, RunRules, gc=False):
    pk: int
    inputs_digest: str
    name: str
    confirms: bool
    status: str
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    verdict: str
    passes: bool
    summary: str
    findings_digest: str
    blocking: list[dict[str, str]]

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(*(getattr(run, name) for name in cls.__struct_fields__))


class PassageRow(Struct, gc=False):
    promotion_id: int
    run_id: int | None
    footprint_digest: str
    contents_digest: str
    reached: list[str]
    delivery_id: int | None
    merged_at: datetime | None
    merged_differs: bool
    serial_moved: bool | None
    confirmed_at: datetime | None


class RolloutRow(Struct, RolloutRules, eq=False, gc=False):
    stage: CampaignStage
    environment: EnvironmentRow
    run: RunRow | None
    passage: PassageRow | None
    # The rest are columns of the same name.
    stage_id: int
    id: int
    environment_id: int
    state: str
    exclusion: str
    exclusion_kind: str
    branch: str
    edition: int
    files: list[str]
    releases_digest: str
    footprint_digest: str
    contents_digest: str
    inputs_digest: str
    error: str
    reached: list[str]
    is_ahead: bool
    run_stands: bool = False  # worked out once, since a page asks six times. For another run, make another row

    def __post_init__(self) -> None:
        self.run_stands = super().run_stands

    @property
    def pk(self) -> int:
        return self.id

    @property
    def campaign_id(self) -> int:
        return self.stage.campaign_id

    @property
    def run_id(self) -> int | None:
        return self.run.pk if self.run else None

    @property
    def delivery_id(self) -> int | None:
        return self.passage.delivery_id if self.passage else None

    @property
    def was_cancelled(self) -> bool:
        return self.run is not None and self.run_stands and self.run.status == Run.Status.CANCELLED

    @property
    def fails_anew(self) -> bool:
        """It is promoted, and a later plan of the upgrade does not pass."""
        run = self.run if self.run_stands and self.awaits_merge else None
        if run is None or self.passage is None:
            return False
        return not (run.is_live or run.passes or run.pk == self.passage.run_id)

    @property
    def has_drifted(self) -> bool:
        """What it reads has changed on the branch while its delivery waits to be merged."""
        passage = self.passage
        is_delivered = self.awaits_merge and bool(self.delivery_id and self.files)
        return is_delivered and passage is not None and self.contents_digest != passage.contents_digest


class ToPlan(Struct, gc=False):
    """As much of a rollout as it takes to queue its run."""

    settings: SettingsRow
    name: str
    engine_origin: str
    pk: int
    stage_id: int
    state: str
    branch: str
    inputs_digest: str


_SETTINGS = [f"environment__{name}" for name in SettingsRow.__struct_fields__]
_ENVIRONMENT = ["environment__name", "environment__edition"]
_RUN = [f"run__{name}" for name in RunRow.__struct_fields__]
_PASSAGE = [f"passage__{name}" for name in PassageRow.__struct_fields__]
_ROLLOUT = RolloutRow.__struct_fields__[4:-1]
_TO_PLAN = ["environment__name", "environment__engine_origin", *ToPlan.__struct_fields__[3:]]


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Rows make no cycles, and looking for some among them took a third of the time that loading them does."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collecting()
def affected(stages: Mapping[int, CampaignStage], ids: Collection[int] | None = None) -> list[RolloutRow]:
    """The affected rollouts of these stages, or those with these ids, by stage and name.

    In one query, so that a run is never paired with a rollout from another moment.
    """
    wanted = Rollout.objects.filter(stage__in=stages, affected=True)
    if ids is not None:
        wanted = wanted.filter(pk__in=ids)
    read = columns.read(wanted, [*_RUN, *_ENVIRONMENT, *_SETTINGS, *_PASSAGE, *_ROLLOUT])
    found = map(
        RolloutRow,
        map(stages.__getitem__, read["stage_id"]),
        map(EnvironmentRow, *map(read.__getitem__, _ENVIRONMENT), _settings(read)),
        _optional(RunRow, read, _RUN),
        _optional(PassageRow, read, _PASSAGE),
        *map(read.__getitem__, _ROLLOUT),
    )
    by_name = sorted(found, key=attrgetter("environment.name"))
    return sorted(by_name, key=attrgetter("stage.position"))


def to_plan(rollouts: QuerySet[Rollout]) -> list[ToPlan]:
    read = columns.read(rollouts, [*_SETTINGS, *_TO_PLAN])
    return list(map(ToPlan, _settings(read), *map(read.__getitem__, _TO_PLAN)))


def _settings(read: Mapping[str, Column]) -> Iterator[SettingsRow]:
    return map(SettingsRow, *map(read.__getitem__, _SETTINGS))


def _optional(kind: Callable[..., T], read: Mapping[str, Column], names: Iterable[str]) -> list[T | None]:
    """None where the first column is."""
    first, *rest = map(read.__getitem__, names)
    if not any(first):
        return [None] * len(first)
    return [made if is_there else None for is_there, made in zip(first, map(kind, first, *rest), strict=True)]
