"""What the routes of fleets take and answer, beside `exports.records`."""

from ninja import Field, Schema

from campaigns.api.inputs import Body, End, Id, Name, Targets, Text, Title


class NewFleet(Targets):
    repository_ids: list[Id] | None = Field(None, description="Null means every repository that is not archived.")
    in_step: bool = Field(True, description="No stage is promoted until the earlier ones have passed in all of them.")
    title: Title = ""


class SeenInEach(Body):
    digests: dict[Id, Name] = Field(description="By the id of each campaign to cover, its digest as you read it.")


class FleetDecision(SeenInEach):
    comment: Text = ""


class FleetWaiver(SeenInEach):
    fingerprints: list[Name] = Field(description="Of the stage's findings.")
    reason: Text
    expires_at: End


class FailingCheck(Schema):
    name: str
    detail: str


class FleetGate(Schema):
    campaign_id: int
    repository: str
    is_open: bool = Field(description="Every check passes.")
    failing: list[FailingCheck]


class FleetFinding(Schema):
    action: str = Field(description="What the plan does, the kind of a hazard, or `error`.")
    subject: str
    is_waived: bool
    environments: int = Field(description="How many have it.")
    campaign_ids: list[int]
    fingerprints: list[str] = Field(description="Send them to waive it. An error has none.")
    read_by: list[str] = Field(description="For a changed output, each environment's readers in words.")


class Remark(Schema):
    text: str
    campaign_ids: list[int]


class FleetStage(Schema):
    stage: str
    digests: dict[int, str] = Field(description="By the id of each campaign where it is open and not set aside.")
    gates: list[FleetGate]
    to_come: list[int] = Field(description="The campaigns that have yet to reach it.")
    remarks: list[Remark] = Field(description="What else the digests cover, such as a fix or an exclusion.")
    findings: list[FleetFinding] = Field(description="Equal ones are one entry.")


class Covered(Schema):
    campaign_id: int
    review_id: int | None
    promotion_id: int | None = Field(description="Null for a review, and while stale runs are planned again.")


class NotCovered(Schema):
    campaign_id: int
    reason: str


class Coverage(Schema):
    covered: list[Covered]
    not_covered: list[NotCovered] = Field(description="Those that refused, or have yet to pass the stage.")
