from datetime import datetime, timedelta

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from campaigns.encryption import decrypt
from campaigns.models import validators
from campaigns.models.forge_address import Address, address_of
from campaigns.models.forge_address import ForgeKind as ForgeKind
from runners.git_address import canonical_host, parse_git_address
from runners.spec import Committer, GitHubApp, Remote

BRANCH_PREFIX = "lockstep/"
_LONGEST_PAUSE = timedelta(minutes=10)
_LEEWAY = timedelta(minutes=5)  # for a look that waits for a slot, and for clocks that differ


def is_recent(seen_at: datetime | None, now: datetime) -> bool:
    """Whether a sight of a repository's branches still counts. One look may be missed."""
    if seen_at is None:
        return False
    return -_LEEWAY <= now - seen_at <= 2 * timedelta(seconds=settings.FOLLOW_SECONDS) + _LEEWAY


_PUBLIC_FORGES = {
    "github.com": ForgeKind.GITHUB,
    "gitlab.com": ForgeKind.GITLAB,
    "gitea.com": ForgeKind.GITEA,
    "codeberg.org": ForgeKind.GITEA,
}


class DeliveryMode(models.TextChoices):
    BRANCH = "branch", "A new branch"
    GITHUB = "github", "A pull request on GitHub"
    GITLAB = "gitlab", "A merge request on GitLab"
    GITEA = "gitea", "A pull request on Gitea or Forgejo"
    PUSH = "push", "A direct push"


class Repository(models.Model):
    SECRETS = ("token", "ssh_key", "api_token", "app_key", "signing_key")

    name = models.CharField(max_length=100, unique=True)
    url = models.CharField("git address", max_length=500, validators=[validators.git_url])
    base_branch = models.CharField(
        max_length=200, blank=True, validators=[validators.branch_name], help_text="Empty means the remote's default."
    )
    delivery_mode = models.CharField(max_length=20, choices=DeliveryMode, default=DeliveryMode.BRANCH)
    username = models.CharField("HTTPS username", max_length=200, blank=True)
    encrypted_token = models.TextField(blank=True)
    encrypted_ssh_key = models.TextField(blank=True)
    known_hosts = models.TextField("SSH host keys", blank=True, help_text="Lines as in a known_hosts file.")
    forge = models.CharField(
        max_length=20, choices=ForgeKind, blank=True, help_text="Empty takes it from the delivery mode, or the address."
    )
    api_url = models.CharField(
        "API address", max_length=500, blank=True, help_text="For pull requests. Empty takes it from the git address."
    )
    api_project = models.CharField(
        "API project", max_length=300, blank=True, help_text="Such as team/repo. Empty takes it from the git address."
    )
    encrypted_api_token = models.TextField(blank=True)
    app_id = models.CharField(
        "GitHub App ID",
        max_length=40,
        blank=True,
        validators=[validators.app_id],
        help_text="Its App ID or client ID. Lockstep then acts as the App, and needs no token.",
    )
    encrypted_app_key = models.TextField(blank=True)
    branch_prefix = models.CharField(
        max_length=50,
        blank=True,
        default=BRANCH_PREFIX,
        validators=[validators.branch_prefix],
        help_text="The start of each delivered branch's name.",
    )
    commit_prefix = models.CharField(
        max_length=50,
        blank=True,
        validators=[validators.commit_prefix],
        help_text="Such as chore(deps): or OPS-12. It starts each commit's message and each pull request's title.",
    )
    commit_email = models.EmailField(
        "committer's email", blank=True, help_text="To sign, give that of the account which has the public key."
    )
    encrypted_signing_key = models.TextField(blank=True)
    connection_tested_at = models.DateTimeField(null=True)
    rights = models.JSONField(default=list)  # what that test found, each with name, state and detail
    created_at = models.DateTimeField(default=timezone.now)
    archived_at = models.DateTimeField(null=True)

    scanned_at = models.DateTimeField(null=True)
    scanned_heads = models.JSONField(default=dict)  # branch to commit
    seen_at = models.DateTimeField(null=True)  # when its branches were last known to be at those commits
    scan_error = models.TextField(blank=True)
    failing_since = models.DateTimeField(null=True)  # counts only while there is a scan error
    workspaces_sought_at = models.DateTimeField(null=True)  # in HCP Terraform
    workspace_errors = models.JSONField(default=list)
    look_asked_at = models.DateTimeField(null=True)
    # The last look that brought its campaigns up to date, and the audit trail's last event then.
    followed_at = models.DateTimeField(null=True)
    followed_event = models.BigIntegerField(default=0)
    problems = models.JSONField(default=list)  # each with file, line, message and kind

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("repository", args=[self.pk])

    @property
    def forge_kind(self) -> ForgeKind | None:
        """What serves its pull requests, if that is known."""
        if self.delivery_mode in ForgeKind.values:
            return ForgeKind(self.delivery_mode)
        if self.forge:
            return ForgeKind(self.forge)
        address = parse_git_address(self.url)
        return _PUBLIC_FORGES.get(canonical_host(address.host)) if address and address.host else None

    @property
    def pause_between_looks(self) -> timedelta:
        """It doubles while the repository cannot be read."""
        usual = timedelta(seconds=settings.FOLLOW_SECONDS)
        if not (self.scan_error and self.failing_since and self.look_asked_at):
            return usual
        return max(usual, min(self.look_asked_at - self.failing_since, _LONGEST_PAUSE))

    @property
    def signs_commits(self) -> bool:
        return bool(self.encrypted_signing_key)

    def forge_address(self, kind: str) -> Address:
        return address_of(kind, self.url, self.api_url, self.api_project)

    def github_app(self) -> GitHubApp | None:
        if not self.app_id:
            return None
        address = self.forge_address(ForgeKind.GITHUB)
        return GitHubApp(api=address.api, project=address.project, id=self.app_id, key=decrypt(self.encrypted_app_key))

    def committer(self) -> Committer:
        return Committer(email=self.commit_email, signing_key=decrypt(self.encrypted_signing_key))

    def remote(self) -> Remote:
        # The App's tokens go to no host but the one that made them.
        is_an_app = bool(self.app_id) and self.forge_address(ForgeKind.GITHUB).is_on_git_host
        return Remote(
            url=self.url,
            username=self.username,
            token=decrypt(self.encrypted_token),
            ssh_key=decrypt(self.encrypted_ssh_key),
            known_hosts=self.known_hosts,
            app=self.github_app() if is_an_app else None,
        )
