"""The JSON that the API answers with, beside `audit.records`. Fields may be added, and are never removed or changed."""

from datetime import datetime
from typing import Any

import msgspec
from ninja import Field, Schema

from campaigns import models
from campaigns.exports import records
from campaigns.queries import connections


class Problem(Schema):
    detail: str


class Repository(Schema):
    id: int
    name: str
    url: str
    base_branch: str
    delivery_mode: str
    username: str
    known_hosts: str
    forge: str
    api_url: str
    api_project: str
    app_id: str
    branch_prefix: str
    commit_prefix: str
    commit_email: str
    signs_commits: bool
    created_at: datetime
    scanned_at: datetime | None
    scan_error: str
    workspaces_sought_at: datetime | None
    workspace_errors: list[str]
    archived_at: datetime | None


class Right(Schema):
    name: str
    state: str = Field(description="granted, missing or unknown.")
    detail: str
    is_needed: bool = Field(description="By the present settings of the repository and the stages.")


class Connection(Schema):
    tested_at: datetime | None = Field(alias="connection_tested_at", description="Null until the test has ended.")
    rights: list[Right]

    @staticmethod
    def resolve_rights(repository: models.Repository) -> list[connections.Tried]:
        return connections.rights(repository)


class Unknown(Schema):
    file: str
    line: int
    message: str


class Environment(Schema):
    id: int
    repository_id: int
    name: str
    stage: str | None = Field(None, alias="stage.name")
    path: str
    branch: str = Field(description="Empty means the repository's base branch.")
    engine: str
    engine_origin: str = Field(
        description="setting, file, service, state, range, guess, or unknown: then so is the engine."
    )
    engine_place: str = Field(description="The file and line, for the origins file and range, or the workspace.")
    kind: str = Field(description="plain, terragrunt or hcp. A scan tells it from the files.")
    stack_file: str = Field(description="The terragrunt.stack.hcl that generates a unit, if one does.")
    terragrunt_version: str = Field(description="Empty unless a file or a person names one release.")
    terragrunt_place: str = Field(description="The file and line that name it. Empty if a person did.")
    includes: list[str] = Field([], alias="unit.includes", description="Of a unit.")
    dependencies: list[str] = Field([], alias="unit.dependencies", description="The folders of units that it needs.")
    unknowns: list[Unknown] = Field([], alias="unit.unknowns", description="What only a run can tell about a unit.")
    workspace: str
    var_files: list[str]
    backend_files: list[str]
    backend_values: dict[str, str]
    ignored: bool
    missing: bool
    missing_because: str
    removed_at: datetime | None


class Variable(Schema):
    id: int
    repository_id: int
    kind: str
    name: str
    stage: str | None = Field(None, alias="stage.name")
    environment_id: int | None
    updated_at: datetime


class Command(Schema):
    id: int
    repository_id: int
    kind: str
    text: str
    stage: str | None = Field(None, alias="stage.name")
    environment_id: int | None
    updated_at: datetime


class ConfiguredStage(Schema):
    id: int
    name: str
    position: int
    approvals: int
    max_run_age_hours: int
    promotes_itself: bool
    merges_itself: bool
    waits_for_confirmation: bool
    soak_hours: int
    windows: str
    queue: str


class Pin(Schema):
    id: int
    environment_id: int
    kind: str
    source: str
    constraint: str
    locked: str
    hashes: list[str]
    file: str
    line: int | None


class Attribute(Schema):
    path: str
    before: str
    after: str
    forces_replacement: bool


class Finding(Schema):
    address: str
    action: str
    reason: str
    attributes: list[Attribute]
    previous_address: str | None
    blocks: bool
    fingerprint: str
    readers: list[str] = Field(description="Of a changed output: who read its state when it was planned.")
    may_be_read_by: str = Field(description="In words, others with a read that matches no environment.")


class Hazard(Schema):
    kind: str
    message: str
    addresses: list[str]
    blocks: bool
    fingerprint: str


class Findings(Schema):
    caused: list[Finding]
    preexisting: list[Finding]
    resolved: list[Finding]
    hazards: list[Hazard]


class RunWithFindings(records.Run):
    findings: Findings | None = Field(description="Null until the run has a result.")

    @staticmethod
    def resolve_findings(run: models.Run) -> Any:
        return msgspec.to_builtins(run.result())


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


class Check(Schema):
    name: str
    passes: bool
    detail: str


class Blocker(Schema):
    rollout_id: int
    environment: str
    fingerprint: str
    subject: str
    action: str
    read_by: str = Field("", description="For a changed output, its readers in words. Its finding lists them all.")
    may_be_read_by: str = Field("", description="Others with a read that matches no environment.")


class Gate(Schema):
    stage: str
    status: str
    is_open: bool = Field(description="Every check passes.")
    digest: str = Field(description="Send it with a review or a promotion.")
    checks: list[Check]
    tested: list[records.Rollout]
    delivered_untested: list[records.Rollout]
    blockers: list[Blocker] = Field(description="The findings and hazards that are not waived.")
    review_ids: list[int] = Field(description="The approvals, rejections and waivers that stand.")


class Promoted(Schema):
    promotion: records.Promotion | None = Field(description="Null while stale runs are planned again.")
