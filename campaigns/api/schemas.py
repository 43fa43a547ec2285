"""The JSON that the API answers with. Fields may be added, and are never removed or changed."""

from datetime import datetime
from typing import Any

from ninja import Field, Schema

from campaigns import models


class Upgrade(Schema):
    kind: str
    source: str
    target: str
    downgrade: bool


class Stage(Schema):
    name: str
    status: str
    approvals: int


class Campaign(Schema):
    id: int
    title: str
    repository: str = Field(alias="repository.name")
    status: str
    upgrades: list[Upgrade]
    revision: int | None = Field(None, alias="revision.number")
    stages: list[Stage]
    created_by: str = Field(alias="created_by.username")
    created_at: datetime
    ended_at: datetime | None


class Run(Schema):
    id: int
    campaign_id: int = Field(alias="rollout.campaign_id")
    environment_id: int = Field(alias="rollout.environment_id")
    environment: str = Field(alias="rollout.environment.name")
    stage: str = Field(alias="rollout.stage.name")
    revision: int = Field(alias="revision.number")
    status: str
    verdict: str | None
    passes: bool
    summary: str
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @staticmethod
    def resolve_verdict(run: models.Run) -> str | None:
        return run.verdict or None


class Event(Schema):
    id: int
    at: datetime
    actor: str
    kind: str
    subject_type: str
    subject_id: int | None
    subject: str
    campaign_id: int | None
    environment_id: int | None
    data: dict[str, Any]
    previous_hash: str
    hash: str
