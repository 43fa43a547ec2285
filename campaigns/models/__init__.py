"""Tables and their invariants. Only `campaigns.workflow` changes them."""

from campaigns.models.available import AvailableVersions
from campaigns.models.campaign import Campaign, CampaignStage
from campaigns.models.command import Command
from campaigns.models.comparison import Comparison, ComparisonDiagnosis, ComparisonLogChunk, ComparisonRun
from campaigns.models.diagnosis import Diagnosis, ReleaseSearch
from campaigns.models.document import Document
from campaigns.models.environment import Environment, Pin
from campaigns.models.event import Event
from campaigns.models.fix import Fix, FixBranch
from campaigns.models.fleet import Fleet
from campaigns.models.job import Job, Worker
from campaigns.models.notification import Notification
from campaigns.models.people import ApiToken, Role, Scope, User
from campaigns.models.preview import Preview
from campaigns.models.promotion import Delivery, Promotion
from campaigns.models.pull_request import CommitStatus, PullRequest, PullRequestWatch, ReceivedWebhook
from campaigns.models.reads import OutputChange, Read, SensitiveOutput, StateKey, Writer
from campaigns.models.release import Release
from campaigns.models.release_notes import ReleaseNotes
from campaigns.models.repository import DeliveryMode, Repository
from campaigns.models.review import Review
from campaigns.models.revision import BranchPatch, Revision, StoredChange
from campaigns.models.rollout import ExclusionKind, Passage, Rollout, RolloutState, StoredFootprint
from campaigns.models.rule import Actor, Opening, Rule, RulePause
from campaigns.models.run import LogChunk, Run
from campaigns.models.sent_form import SentForm
from campaigns.models.signing_key import SigningKey
from campaigns.models.stage import Stage
from campaigns.models.stamp import Stamp
from campaigns.models.trial import Trial
from campaigns.models.variable import Variable

__all__ = [
    "Actor",
    "ApiToken",
    "AvailableVersions",
    "BranchPatch",
    "Campaign",
    "CampaignStage",
    "Command",
    "CommitStatus",
    "Comparison",
    "ComparisonDiagnosis",
    "ComparisonLogChunk",
    "ComparisonRun",
    "Delivery",
    "DeliveryMode",
    "Diagnosis",
    "Document",
    "Environment",
    "Event",
    "ExclusionKind",
    "Fix",
    "FixBranch",
    "Fleet",
    "Job",
    "LogChunk",
    "Notification",
    "Opening",
    "OutputChange",
    "Passage",
    "Pin",
    "Preview",
    "Promotion",
    "PullRequest",
    "PullRequestWatch",
    "Read",
    "ReceivedWebhook",
    "Release",
    "ReleaseNotes",
    "ReleaseSearch",
    "Repository",
    "Review",
    "Revision",
    "Role",
    "Rollout",
    "RolloutState",
    "Rule",
    "RulePause",
    "Run",
    "Scope",
    "SensitiveOutput",
    "SentForm",
    "SigningKey",
    "Stage",
    "Stamp",
    "StateKey",
    "StoredChange",
    "StoredFootprint",
    "Trial",
    "User",
    "Variable",
    "Worker",
    "Writer",
]
