import msgspec
from django.db import models
from django.utils import timezone

from runners.diagnosis.advice import Edit, FileDiff, FixCommit


class Suggested(msgspec.Struct, frozen=True, kw_only=True):
    """A suggestion's edits, and the environments that get them."""

    edits: tuple[Edit, ...]
    environments: tuple[int, ...]  # those with the finding
    other_environments: tuple[int, ...]  # those that may turn out to have it
    diffs: tuple[FileDiff, ...]  # as they were shown


class FixBranch(models.Model):
    """A branch that is watched for commits to offer."""

    campaign = models.ForeignKey("campaigns.Campaign", models.CASCADE, related_name="fix_branches")
    name = models.CharField(max_length=200)
    head = models.CharField(max_length=64, blank=True)  # when it was last read
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["campaign", "name"], name="one_fix_branch_per_name")]

    def __str__(self) -> str:
        return self.name


class Fix(models.Model):
    """All that a worker needs to make a fix's commit. It is planned only while its key is in the campaign's `fixes`."""

    campaign = models.ForeignKey("campaigns.Campaign", models.CASCADE, related_name="known_fixes")
    key = models.CharField(max_length=64)  # a commit's hash, or the digest of a suggestion's content
    branch = models.CharField(max_length=200, blank=True)  # empty for a suggestion
    summary = models.TextField()
    content = models.TextField()  # a FixCommit or a Suggested as JSON; never changed
    offered = models.BooleanField(default=False)  # it is on a watched branch
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["campaign", "key"], name="one_fix_per_key")]

    def __str__(self) -> str:
        return f"fix {self.key[:12]}"

    def details(self) -> FixCommit | Suggested:
        if self.branch:
            return msgspec.json.decode(self.content, type=FixCommit)
        return msgspec.json.decode(self.content, type=Suggested)
