"""Who reads whose outputs. A read and an environment are matched by the state that both name."""

from django.db import models


class StateKey(models.Model):
    """Where a state is stored, or which Terragrunt unit has it. Nothing but a digest is kept."""

    digest = models.CharField(max_length=64, primary_key=True)

    def __str__(self) -> str:
        return self.digest


class Writer(models.Model):
    """An environment whose state has this key. One whose files do not say where its state is has no such row."""

    environment = models.ForeignKey("campaigns.Environment", models.CASCADE, related_name="writes")
    key = models.ForeignKey(StateKey, models.PROTECT, related_name="writers")
    is_of_a_unit = models.BooleanField(default=False)  # only a `dependency` names this key

    def __str__(self) -> str:
        return f"state of {self.environment}"


class Read(models.Model):
    """A data source or a `dependency` through which an environment reads outputs. Rows are replaced, never updated."""

    environment = models.ForeignKey("campaigns.Environment", models.CASCADE, related_name="reads")
    is_from_a_plan = models.BooleanField(default=False)  # the latest plan made it; otherwise the last scan found it
    address = models.TextField(blank=True)
    key = models.ForeignKey(StateKey, models.PROTECT, null=True, related_name="reads")
    place = models.TextField(blank=True)
    file = models.TextField(blank=True)
    line = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True)  # why it has no key

    def __str__(self) -> str:
        return self.address


class SensitiveOutput(models.Model):
    """The name of an output that a scan or a run found sensitive. It is kept, since states outlast their files."""

    environment = models.ForeignKey("campaigns.Environment", models.CASCADE, related_name="sensitive_outputs")
    name = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "name"], name="one_sensitive_output_per_name")]

    def __str__(self) -> str:
        return self.name


class OutputChange(models.Model):
    """Outputs that the upgrade changes in one rollout, from a plan that shows them to one that does not."""

    rollout = models.ForeignKey("campaigns.Rollout", models.CASCADE, related_name="output_changes")
    outputs = models.JSONField()  # their addresses
    unapplied_at = models.DateTimeField()  # a plan that had ended by then read the old values
    # The newest run of all when it was seen to be applied, or to have left the upgrade. None until then.
    settled_after_run = models.BigIntegerField(null=True)
    # The readers' runs that were queued after that, and were judged for it.
    runs_after = models.ManyToManyField("campaigns.Run", related_name="planned_after")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["rollout"], condition=models.Q(settled_after_run=None), name="one_unsettled_output_change"
            )
        ]

    def __str__(self) -> str:
        return ", ".join(self.outputs)
