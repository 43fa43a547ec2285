from django.db import models
from django.utils import timezone

from campaigns.models.repository import DeliveryMode


class Promotion(models.Model):
    stage = models.ForeignKey("campaigns.CampaignStage", models.CASCADE, related_name="promotions")
    revision = models.ForeignKey("campaigns.Revision", models.CASCADE, related_name="promotions")
    by = models.ForeignKey("campaigns.User", models.PROTECT, null=True, related_name="+")  # none if by policy
    digest = models.CharField(max_length=64)
    runs = models.ManyToManyField("campaigns.Run", related_name="promotions")
    reviews = models.ManyToManyField("campaigns.Review", related_name="promotions")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stage", "revision"], name="one_promotion_per_revision")]

    def __str__(self) -> str:
        return f"promotion of {self.stage}"


class Delivery(models.Model):
    """The files that a promotion releases on one branch, as one commit on the base that was tested."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"
        WITHDRAWN = "withdrawn"

    promotion = models.ForeignKey(Promotion, models.CASCADE, related_name="deliveries")
    patch = models.ForeignKey("campaigns.BranchPatch", models.CASCADE, related_name="+")
    paths = models.JSONField()
    mode = models.CharField(max_length=20, choices=DeliveryMode)
    ref = models.CharField(max_length=300)  # the branch that is pushed
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    commit = models.CharField(max_length=64, blank=True)
    error = models.TextField(blank=True)
    delivered_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["promotion", "patch"], name="one_delivery_per_branch")]

    def __str__(self) -> str:
        return self.ref
