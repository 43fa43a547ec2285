from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

from campaigns.models.stage import DEFAULT_QUEUE

# Where the jobs go that run no plan. No stage's queue has a dot in its name.
SHORT_QUEUE = f"{DEFAULT_QUEUE}.short"
_SILENT_AFTER = timedelta(seconds=30)


class Job(models.Model):
    """Work that a worker owes. The row goes when the result is stored. Its times come from the database's clock."""

    class Kind(models.TextChoices):
        SCAN = "scan"
        PREVIEW = "preview"
        REVISE = "revise"
        PLAN = "plan"
        DELIVER = "deliver"
        FOLLOW = "follow"
        VERSIONS = "versions"
        DIAGNOSE = "diagnose"
        FIND_SAFE = "find_safe"
        READ_FIX = "read_fix"
        NOTIFY = "notify"
        ADVANCE = "advance"
        CHECK_CHAIN = "check_chain"
        WORKSPACES = "workspaces"
        TRY_RIGHTS = "try_rights"
        RELEASE_NOTES = "release_notes"
        COMPARE = "compare"
        RECHECK = "recheck"
        PLAN_HEAD = "plan_head"
        DIAGNOSE_HEAD = "diagnose_head"
        POLL = "poll"
        REPORT = "report"
        RULES = "rules"
        FREEZE = "freeze"

    # These run plans, and so take one of a worker's plan slots.
    TAKE_A_PLAN_SLOT = frozenset({Kind.PLAN, Kind.DIAGNOSE, Kind.FIND_SAFE, Kind.PLAN_HEAD, Kind.DIAGNOSE_HEAD})
    # The subject of these is a repository.
    READ_A_REPOSITORY = frozenset(
        {Kind.SCAN, Kind.FOLLOW, Kind.VERSIONS, Kind.WORKSPACES, Kind.TRY_RIGHTS, Kind.POLL, Kind.REPORT}
    )

    kind = models.CharField(max_length=20, choices=Kind)
    subject_id = models.BigIntegerField()
    campaign = models.ForeignKey(
        "campaigns.Campaign", models.CASCADE, null=True, related_name="jobs", db_constraint=False
    )
    repository = models.ForeignKey("campaigns.Repository", models.CASCADE, null=True, related_name="jobs")
    queue = models.CharField(max_length=40, default=DEFAULT_QUEUE)
    priority = models.PositiveSmallIntegerField(default=0)
    is_sent = models.BooleanField(default=False)  # whether the broker should have a message for it
    touched_at = models.DateTimeField(db_default=Now())  # when it was last queued, sent or renewed
    due_at = models.DateTimeField(db_default=Now())
    attempts = models.PositiveSmallIntegerField(default=0)
    lease = models.UUIDField(null=True)
    lease_expires_at = models.DateTimeField(null=True)
    worker = models.CharField(max_length=200, blank=True)
    is_stalled = models.BooleanField(default=False)  # it is under way, and its engine only waits

    class Meta:
        # One may wait while another runs, since the running one may have read its subject before the latest change.
        constraints = [
            models.UniqueConstraint(fields=["kind", "subject_id"], condition=models.Q(lease=None), name="one_waiting"),
            models.UniqueConstraint(
                fields=["kind", "subject_id"], condition=models.Q(lease__isnull=False), name="one_running"
            ),
        ]
        indexes = [
            models.Index(fields=["priority", "id"], condition=models.Q(is_sent=False), name="unsent_jobs"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.subject_id}"

    @property
    def task_name(self) -> str:
        return f"lockstep.{self.kind}"

    @property
    def broker_queue(self) -> str:
        return self.queue if self.kind in self.TAKE_A_PLAN_SLOT else SHORT_QUEUE


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        # One that was seen in the future has not checked in since the clock was set back.
        return self.filter(seen_at__gte=Now() - _SILENT_AFTER, seen_at__lte=Now() + _SILENT_AFTER).order_by("name")


class Worker(models.Model):
    class Wall(models.TextChoices):
        ON = "on"
        OFF = "off"
        UNAVAILABLE = "unavailable"  # it is not turned off and the host offers none, so the worker plans nothing

    name = models.CharField(max_length=200, unique=True)
    queues = models.JSONField()
    concurrency = models.PositiveSmallIntegerField()
    version = models.CharField(max_length=100, blank=True)
    draining = models.BooleanField(default=False)
    wall = models.CharField(max_length=20, choices=Wall, default=Wall.OFF)
    started_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name
