from typing import Any

import msgspec
from django.db import models
from django.urls import reverse
from django.utils import timezone

from campaigns.models.revision import BranchPatch
from runners.result import RunResult, Verdict
from runners.spec import EngineOrigin, FileChange, Footprint


class Blocker(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A finding or hazard that must be waived, in as much detail as the gate needs."""

    fingerprint: str
    subject: str
    action: str
    read_by: str = ""  # for a changed output, its readers in words
    may_be_read_by: str = ""


# A page asks these of every run, and looking up an enum's member costs more than the question.
_CLEAN, _STATE_ONLY = (Verdict.NO_CHANGES.value, Verdict.PREEXISTING_ONLY.value), Verdict.STATE_ONLY.value


class RunRules:
    """What a run's columns mean, for the model and for its plain row alike."""

    __slots__ = ()
    pk: Any
    status: Any
    verdict: Any
    passes: Any
    blocking: Any

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def is_live(self) -> bool:
        return self.status in _LIVE

    @property
    def is_finished(self) -> bool:
        return bool(self.status == _FINISHED)

    @property
    def state(self) -> str:
        """Its verdict if it has one, otherwise its status. A clean verdict that a hazard blocks must not look green."""
        if self.verdict in _CLEAN and not self.passes:
            return "hazard"
        if self.verdict == _STATE_ONLY and self.passes:
            return "moves_only"
        return str(self.verdict or self.status)

    def blockers(self) -> list[Blocker]:
        return msgspec.convert(self.blocking, list[Blocker])


class Plan(RunRules, models.Model):
    """One environment's run, in a campaign or in a comparison."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        ERRORED = "errored"
        CANCELLED = "cancelled"

    LIVE = (Status.QUEUED, Status.RUNNING)

    inputs_digest = models.CharField(max_length=64)
    # The environment's name, stage and settings when the run was queued.
    name = models.CharField(max_length=300)
    stage_name = models.CharField(max_length=40, blank=True)
    settings = models.JSONField()
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    verdict = models.CharField(max_length=20, blank=True)
    passes = models.BooleanField(default=False)
    summary = models.TextField(blank=True)
    findings_digest = models.CharField(max_length=64, blank=True)  # of the caused findings and the hazards
    blocking = models.JSONField(default=list)
    content = models.TextField(blank=True)  # a RunResult as JSON

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"run {self.pk}"

    @property
    def engine_in_words(self) -> str:
        if "engine_origin" not in self.settings:
            return str(self.settings.get("engine", ""))
        origin = EngineOrigin(self.settings["engine_origin"])
        if origin is EngineOrigin.UNKNOWN:
            return ""
        return f"{self.settings['engine']}, {origin.in_words(self.settings['engine_place'])}"

    def result(self) -> RunResult | None:
        return msgspec.json.decode(self.content, type=RunResult) if self.content else None


# The runs that kept their gate shut, unless they were waived.
STOPPED = models.Q(status__in=["finished", "errored"], passes=False, confirms=False)


class Run(Plan):
    rollout = models.ForeignKey("campaigns.Rollout", models.CASCADE, related_name="runs", db_constraint=False)
    revision = models.ForeignKey("campaigns.Revision", models.CASCADE, related_name="runs", db_constraint=False)
    confirms = models.BooleanField(default=False)  # it plans the branch after the merge

    class Meta:
        indexes = [models.Index(fields=["ended_at"], condition=STOPPED, name="stopped_runs")]
        constraints = [
            models.UniqueConstraint(
                fields=["rollout"], condition=models.Q(status__in=["queued", "running"]), name="one_live_run"
            ),
            models.CheckConstraint(
                condition=models.Q(passes=False) | (models.Q(status="finished") & ~models.Q(verdict__in=["", "error"])),
                name="only_a_verdict_passes",
            ),
        ]

    def get_log_url(self) -> str:
        return reverse("run_log", args=[self.pk])

    def patch(self) -> BranchPatch:
        return self.revision.patches.get(branch=self.settings["branch"])

    def footprint(self) -> Footprint:
        return self.revision.footprints().get(environment=self.rollout.environment_id).footprint()

    def changes(self) -> tuple[FileChange, ...]:
        """The part of its revision's patch that its environment reads."""
        return () if self.confirms else self.patch().changes(self.footprint().files)


_FINISHED = Run.Status.FINISHED.value
_LIVE = frozenset(status.value for status in Run.LIVE)


class LogText(models.Model):
    """Whole lines of a run's log, already scrubbed."""

    text = models.TextField()

    class Meta:
        abstract = True
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.text


class LogChunk(LogText):
    run = models.ForeignKey(Run, models.CASCADE, related_name="log")
