"""A repository's open pull requests, and what Lockstep has told its forge about them."""

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from campaigns.models.comparison import Comparison
from campaigns.models.promotion import Delivery
from campaigns.models.repository import ForgeKind, Repository

# The one check that a team requires. It carries a comparison's verdict, or a gate's on Lockstep's own requests.
STATUS_CONTEXT = "lockstep"


class PullRequestWatch(models.Model):
    """An admin's settings for a repository's pull requests, and how the forge last answered."""

    SECRETS = ("webhook_secret",)

    repository = models.OneToOneField("campaigns.Repository", models.CASCADE, primary_key=True, related_name="watch")
    enabled = models.BooleanField("Judge pull requests", default=False)
    shows_values = models.BooleanField("Show attribute values in comments", default=False)
    encrypted_webhook_secret = models.TextField(blank=True)

    mark = models.TextField(blank=True)  # of the forge's last list of requests, for conditional requests
    polled_at = models.DateTimeField(null=True)  # when a poll last succeeded
    poll_error = models.TextField(blank=True)
    report_error = models.TextField(blank=True)
    failing_since = models.DateTimeField(null=True)
    poll_after = models.DateTimeField(null=True)  # the schedule backs off until then, since polls keep failing
    paused_until = models.DateTimeField(null=True)  # as the forge asked; it holds for statuses and comments too
    hinted_at = models.DateTimeField(null=True)  # when a webhook was last accepted

    def __str__(self) -> str:
        return str(self.repository)

    @classmethod
    def of(cls, repository: Repository) -> "PullRequestWatch":
        return cls.objects.filter(repository=repository).first() or cls(repository=repository)

    @property
    def is_paused(self) -> bool:
        return self.paused_until is not None and self.paused_until > timezone.now()

    @property
    def has_webhook_secret(self) -> bool:
        return bool(self.encrypted_webhook_secret)

    @property
    def webhook_url(self) -> str:
        """Only its path, while LOCKSTEP_URL is not set."""
        return settings.PUBLIC_URL + reverse("webhook", args=[self.repository_id])


class PullRequest(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        MERGED = "merged"
        CLOSED = "closed"
        UNWATCHED = "unwatched"  # it was open when judging was turned off

    repository = models.ForeignKey("campaigns.Repository", models.CASCADE, related_name="pull_requests")
    number = models.PositiveBigIntegerField()
    title = models.TextField()
    author = models.TextField(blank=True)
    url = models.CharField(max_length=1000, blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    head_commit = models.CharField(max_length=64)
    head_branch = models.TextField(blank=True)
    base_branch = models.TextField()
    is_fork = models.BooleanField(default=False)
    found_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    # One of Lockstep's own requests has its delivery, and any other has the comparison of its present head.
    comparison = models.OneToOneField("campaigns.Comparison", models.SET_NULL, null=True, related_name="pull_request")
    delivery = models.ForeignKey("campaigns.Delivery", models.SET_NULL, null=True, related_name="+")
    campaign = models.ForeignKey("campaigns.Campaign", models.SET_NULL, null=True, related_name="+")  # made from it

    may_have_comment = models.BooleanField(default=False)
    comment_digest = models.CharField(max_length=64, blank=True)  # of what the comment was last told to say
    comment_error = models.TextField(blank=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["repository", "number"], name="one_pull_request_per_number")]
        indexes = [models.Index(fields=["repository", "state"], name="pull_request_by_state")]

    def __str__(self) -> str:
        return f"{self.repository} #{self.number}"

    def get_absolute_url(self) -> str:
        return reverse("pull_request", args=[self.pk])

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN

    @property
    def is_rolling_out(self) -> bool:
        return self.campaign is not None and self.campaign.is_open

    @property
    def obstacle_to_rolling_out(self) -> str:
        if not self.is_open:
            return "Only an open request can be rolled out."
        if self.is_rolling_out:
            return f"Campaign {self.campaign_id} is rolling it out already."
        if self.comparison is None:
            return self.why_not_compared
        if self.comparison.state not in (Comparison.State.PLANNING, Comparison.State.PASSES, Comparison.State.FAILS):
            return f"It has no plans to take the versions from. {self.comparison.summary}"
        return ""

    @property
    def why_not_compared(self) -> str:
        """For one that has no comparison."""
        if self.delivery_id:
            return "It is Lockstep's own, so it carries its gate's status."
        if not self.is_open:
            return "It had no comparison when it ended."
        if not self.head_commit:
            return "The forge names no commit for it yet."
        return f"The last scan found no environment that is applied from {self.base_branch}, so it gets no status."


class CommitStatus(models.Model):
    """What the forge was last told of a commit that is, or lately was, the head of a judged request."""

    repository = models.ForeignKey("campaigns.Repository", models.CASCADE, related_name="+")
    commit = models.CharField(max_length=64)
    state = models.CharField(max_length=10, blank=True)  # success from before a green is sent until it is replaced
    # Of all that the status says. Emptied before each write, whose answer may be lost.
    digest = models.CharField(max_length=64, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "commit"], name="one_status_per_commit")]

    def __str__(self) -> str:
        return f"status of {self.commit[:10]}"


class ReceivedWebhook(models.Model):
    """Lets a webhook that is sent again be told from a new one."""

    digest = models.CharField(max_length=64, primary_key=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.digest


def deliveries_by_request(repository: Repository) -> models.QuerySet[Delivery]:
    """Those for which Lockstep has opened a pull request, or may have."""
    own = Delivery.objects.filter(promotion__stage__campaign__repository=repository, mode__in=ForgeKind.values)
    return own.exclude(attempted_commit="")
