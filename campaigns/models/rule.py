from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from campaigns.models import validators
from campaigns.models.people import User

ACTOR_PREFIX = "rule:"  # no username holds a colon, so nobody can pass for a rule


class RuleQuerySet(models.QuerySet["Rule"]):
    def listed(self) -> "RuleQuerySet":
        return self.filter(removed_at=None)

    def acting(self) -> "RuleQuerySet":
        return self.listed().filter(~models.Exists(RulePause.objects.all()), enabled=True)


class Rule(models.Model):
    """A standing order to open campaigns. The evidence names it, so it is never renamed or deleted."""

    class Step(models.TextChoices):
        PATCH = "patch"
        MINOR = "minor"
        MAJOR = "major"

    # What a person chooses, and the audit trail records.
    TERMS = (
        "sources",
        "repositories",
        "up_to",
        "min_age_hours",
        "schedule",
        "skip",
        "together",
        "init_upgrade",
        "max_open",
        "enabled",
    )

    name = models.CharField(max_length=100, validators=[validators.rule_name])
    sources = models.JSONField(default=list, blank=True)  # addresses and patterns, as they were typed
    repositories = models.JSONField(default=list, blank=True)  # names and patterns; empty means all
    up_to = models.CharField(max_length=5, choices=Step, default=Step.PATCH)
    min_age_hours = models.PositiveIntegerField(
        "minimum age, in hours", default=72, validators=[MaxValueValidator(24 * 365)]
    )
    schedule = models.TextField(blank=True)  # the windows in which it opens campaigns; empty means any time
    skip = models.JSONField(default=list, blank=True)
    together = models.BooleanField("sources move together", default=False)
    init_upgrade = models.BooleanField("run init -upgrade", default=False)
    max_open = models.PositiveSmallIntegerField(
        "most open at once", default=5, validators=[MinValueValidator(1), MaxValueValidator(100)]
    )
    enabled = models.BooleanField(default=True)

    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    edition = models.PositiveIntegerField(default=1)  # rises with each change, which outdates an evaluation
    removed_at = models.DateTimeField(null=True)

    evaluated_at = models.DateTimeField(null=True)
    reasons = models.JSONField(default=list)  # why it opened nothing more then

    objects = RuleQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["name"],
                condition=models.Q(removed_at=None),
                name="one_rule_per_name",
                violation_error_message="There is a rule of that name.",
            )
        ]

    def __str__(self) -> str:
        return f"{ACTOR_PREFIX}{self.name}"

    def get_absolute_url(self) -> str:
        return reverse("rule", args=[self.pk])

    def terms(self) -> dict[str, object]:
        """Those that apply to it, so that the audit trail claims no age or step for `init -upgrade`."""
        unused = ("up_to", "min_age_hours") if self.init_upgrade else ()
        return {name: getattr(self, name) for name in self.TERMS if name not in unused}


# Whoever does something. Its `str` is its name in the audit trail.
Actor = User | Rule


class RulePause(models.Model):
    """While its one row exists, no rule opens or replaces a campaign."""

    by = models.ForeignKey(User, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_pause")]

    def __str__(self) -> str:
        return f"paused by {self.by}"


class Opening(models.Model):
    """A rule has opened a campaign for this release in this repository. No rule opens another."""

    campaign = models.ForeignKey("campaigns.Campaign", models.CASCADE, related_name="openings")
    repository = models.ForeignKey("campaigns.Repository", models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(max_length=20)
    source = models.TextField(blank=True)
    target = models.TextField()  # for `init -upgrade`, when the rule's window began

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "kind", "source", "target"], name="opened_once")]

    def __str__(self) -> str:
        return f"{self.source or self.kind} {self.target}"
