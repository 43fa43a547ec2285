import re

import django.contrib.auth.models
import django.contrib.auth.validators
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import campaigns.models.validators


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "username",
                    models.CharField(
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                    ),
                ),
                ("email", models.EmailField(blank=True, max_length=254)),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                ("roles", models.JSONField(blank=True, default=list)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["username"],
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="BranchPatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("branch", models.CharField(max_length=200)),
                ("base_commit", models.CharField(max_length=64)),
                ("remarks", models.JSONField(default=list)),
                ("content", models.TextField()),
            ],
            options={
                "ordering": ["branch"],
            },
        ),
        migrations.CreateModel(
            name="Repository",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "url",
                    models.CharField(
                        max_length=500, validators=[campaigns.models.validators.git_url], verbose_name="git address"
                    ),
                ),
                (
                    "base_branch",
                    models.CharField(
                        blank=True,
                        help_text="Empty means the remote's default.",
                        max_length=200,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^@?$|^[-/.]|[\\x00-\\x20\\x7f~^:?*\\[\\\\]|\\.\\.|@\\{|//|/\\.|[/.]$|\\.lock(/|$)",
                                "That is not a git branch name.",
                                inverse_match=True,
                            )
                        ],
                    ),
                ),
                (
                    "delivery_mode",
                    models.CharField(
                        choices=[
                            ("branch", "A new branch"),
                            ("github", "A pull request on GitHub"),
                            ("gitlab", "A merge request on GitLab"),
                            ("push", "A direct push"),
                        ],
                        default="branch",
                        max_length=20,
                    ),
                ),
                ("username", models.CharField(blank=True, max_length=200, verbose_name="HTTPS username")),
                ("encrypted_token", models.TextField(blank=True)),
                ("encrypted_ssh_key", models.TextField(blank=True)),
                (
                    "known_hosts",
                    models.TextField(
                        blank=True, help_text="Lines as in a known_hosts file.", verbose_name="SSH host keys"
                    ),
                ),
                (
                    "api_url",
                    models.CharField(
                        blank=True,
                        help_text="For pull requests. Empty takes it from the git address.",
                        max_length=500,
                        verbose_name="API address",
                    ),
                ),
                (
                    "api_project",
                    models.CharField(
                        blank=True,
                        help_text="Such as team/repo. Empty takes it from the git address.",
                        max_length=300,
                        verbose_name="API project",
                    ),
                ),
                ("encrypted_api_token", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("scanned_at", models.DateTimeField(null=True)),
                ("scanned_heads", models.JSONField(default=dict)),
                ("scan_error", models.TextField(blank=True)),
                ("problems", models.JSONField(default=list)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="SigningKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("public_key", models.TextField()),
                ("encrypted_seed", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200, unique=True)),
                ("queues", models.JSONField()),
                ("concurrency", models.PositiveSmallIntegerField()),
                ("version", models.CharField(blank=True, max_length=100)),
                ("draining", models.BooleanField(default=False)),
                ("started_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("scopes", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="tokens", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Campaign",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("upgrades", models.JSONField()),
                ("fixes", models.JSONField(default=list)),
                ("title", models.CharField(max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[("open", "Open"), ("complete", "Complete"), ("abandoned", "Abandoned")],
                        db_index=True,
                        default="open",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                ("revision_requests", models.PositiveIntegerField(default=0)),
                ("revising_because", models.TextField(blank=True)),
                ("revision_error", models.TextField(blank=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                ("shapers", models.ManyToManyField(related_name="+", to=settings.AUTH_USER_MODEL)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="campaigns", to="campaigns.repository"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="CampaignStage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "approvals",
                    models.PositiveSmallIntegerField(
                        default=0, validators=[django.core.validators.MaxValueValidator(20)]
                    ),
                ),
                (
                    "max_run_age_hours",
                    models.PositiveIntegerField(
                        default=24,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(8760),
                        ],
                        verbose_name="maximum run age, in hours",
                    ),
                ),
                (
                    "promotes_itself",
                    models.BooleanField(default=False, help_text="Only where the stage needs no approval."),
                ),
                (
                    "waits_for_confirmation",
                    models.BooleanField(
                        default=False, help_text="The stage before must be merged and confirmed, not just promoted."
                    ),
                ),
                ("name", models.SlugField(db_index=False, max_length=40)),
                ("position", models.PositiveSmallIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("open", "Open"),
                            ("promoted", "Promoted"),
                            ("skipped", "Skipped"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("promoter_digest", models.CharField(blank=True, max_length=64)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="stages", to="campaigns.campaign"
                    ),
                ),
                (
                    "promoter",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(db_index=True)),
                ("actor", models.CharField(blank=True, db_index=True, max_length=150)),
                ("kind", models.CharField(max_length=60)),
                ("subject_type", models.CharField(max_length=30)),
                ("subject_id", models.BigIntegerField(null=True)),
                ("subject", models.TextField()),
                ("campaign_id", models.BigIntegerField(db_index=True, null=True)),
                ("environment_id", models.BigIntegerField(db_index=True, null=True)),
                ("data", models.JSONField()),
                ("previous_hash", models.CharField(max_length=64, unique=True)),
                ("hash", models.CharField(max_length=64)),
            ],
            options={
                "indexes": [models.Index(fields=["kind", "id"], name="event_by_kind")],
            },
        ),
        migrations.CreateModel(
            name="Promotion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("way_back", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "stage",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="promotions",
                        to="campaigns.campaignstage",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("paths", models.JSONField()),
                ("carries", models.JSONField(default=list)),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("branch", "A new branch"),
                            ("github", "A pull request on GitHub"),
                            ("gitlab", "A merge request on GitLab"),
                            ("push", "A direct push"),
                        ],
                        max_length=20,
                    ),
                ),
                ("ref", models.CharField(max_length=300)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("error", models.TextField(blank=True)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("attempted_commit", models.CharField(blank=True, max_length=64)),
                ("note", models.TextField(blank=True)),
                ("url", models.CharField(blank=True, max_length=1000)),
                ("number", models.PositiveBigIntegerField(default=0)),
                (
                    "pull_state",
                    models.CharField(
                        blank=True,
                        choices=[("open", "Open"), ("merged", "Merged"), ("closed", "Closed")],
                        max_length=10,
                    ),
                ),
                (
                    "patch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="campaigns.branchpatch"
                    ),
                ),
                (
                    "promotion",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="campaigns.promotion"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Preview",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("upgrades", models.JSONField()),
                ("fixes", models.JSONField(default=list)),
                ("environments", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("content", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("reading_registries", models.BooleanField(default=False)),
                ("registry_error", models.TextField(blank=True)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="campaigns.repository"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Environment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=300)),
                (
                    "path",
                    models.CharField(
                        max_length=500, validators=[campaigns.models.validators.inner_path], verbose_name="root folder"
                    ),
                ),
                (
                    "branch",
                    models.CharField(
                        blank=True,
                        help_text="Empty means the base branch.",
                        max_length=200,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^@?$|^[-/.]|[\\x00-\\x20\\x7f~^:?*\\[\\\\]|\\.\\.|@\\{|//|/\\.|[/.]$|\\.lock(/|$)",
                                "That is not a git branch name.",
                                inverse_match=True,
                            )
                        ],
                    ),
                ),
                (
                    "engine",
                    models.CharField(
                        default="terraform@1.15.5", max_length=40, validators=[campaigns.models.validators.engine_name]
                    ),
                ),
                (
                    "workspace",
                    models.CharField(
                        blank=True,
                        max_length=90,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^\\w[\\w.-]*\\Z",
                                "Use letters, digits, dots, dashes and underscores.",
                                flags=re.RegexFlag["ASCII"],
                            )
                        ],
                    ),
                ),
                ("var_files", models.JSONField(blank=True, default=list)),
                ("backend_files", models.JSONField(blank=True, default=list)),
                ("backend_values", models.JSONField(blank=True, default=dict)),
                ("lock_file", models.CharField(blank=True, max_length=600)),
                ("pins_digest", models.CharField(blank=True, max_length=64)),
                (
                    "ignored",
                    models.BooleanField(
                        default=False, help_text="It is not an environment. Campaigns take no notice of it."
                    ),
                ),
                ("discovered_as", models.CharField(blank=True, max_length=64)),
                ("corrected", models.JSONField(default=list)),
                ("missing", models.BooleanField(default=False)),
                ("edition", models.PositiveIntegerField(default=1)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="environments",
                        to="campaigns.repository",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="AvailableVersions",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=10)),
                ("source", models.TextField()),
                ("address", models.TextField()),
                ("releases", models.JSONField(default=dict)),
                ("listed_at", models.DateTimeField(null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                ("not_before", models.DateTimeField(null=True)),
                ("requested", models.BooleanField(default=False)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="available", to="campaigns.repository"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("approval", "Approval"),
                            ("rejection", "Rejection"),
                            ("waiver", "Waiver"),
                            ("exclusion", "Exclusion"),
                        ],
                        max_length=10,
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("comment", models.TextField(blank=True)),
                ("covers", models.JSONField(default=dict)),
                ("fingerprints", models.JSONField(default=list)),
                ("expires_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "stage",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews",
                        to="campaigns.campaignstage",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddField(
            model_name="promotion",
            name="reviews",
            field=models.ManyToManyField(related_name="promotions", to="campaigns.review"),
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("upgrades", models.JSONField()),
                ("fixes", models.JSONField(default=list)),
                ("number", models.PositiveIntegerField()),
                ("reason", models.TextField()),
                ("resolution", models.JSONField()),
                ("dropped", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="revisions", to="campaigns.campaign"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="review",
            name="revision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="campaigns.revision"
            ),
        ),
        migrations.AddField(
            model_name="promotion",
            name="revision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="promotions", to="campaigns.revision"
            ),
        ),
        migrations.AddField(
            model_name="campaign",
            name="revision",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="campaigns.revision"
            ),
        ),
        migrations.AddField(
            model_name="branchpatch",
            name="revision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="patches", to="campaigns.revision"
            ),
        ),
        migrations.CreateModel(
            name="Rollout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("exclusion", models.TextField(blank=True)),
                ("joined_late", models.BooleanField(default=False)),
                ("affected", models.BooleanField(default=False)),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("edition", models.PositiveIntegerField(default=0)),
                ("files", models.JSONField(default=list)),
                ("releases", models.CharField(blank=True, max_length=64)),
                ("footprint", models.CharField(blank=True, max_length=64)),
                ("contents", models.CharField(blank=True, max_length=64)),
                ("inputs", models.CharField(blank=True, max_length=64)),
                ("error", models.TextField(blank=True)),
                ("tested_footprint", models.CharField(blank=True, max_length=64)),
                ("tested_contents", models.CharField(blank=True, max_length=64)),
                ("merged_at", models.DateTimeField(null=True)),
                ("merged_differs", models.BooleanField(default=False)),
                ("serial_moved", models.BooleanField(null=True)),
                ("confirmed_at", models.DateTimeField(null=True)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rollouts", to="campaigns.campaign"
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rollouts",
                        to="campaigns.delivery",
                    ),
                ),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="rollouts", to="campaigns.environment"
                    ),
                ),
                (
                    "promotion",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rollouts",
                        to="campaigns.promotion",
                    ),
                ),
                (
                    "stage",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rollouts",
                        to="campaigns.campaignstage",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("inputs", models.CharField(max_length=64)),
                ("name", models.CharField(max_length=300)),
                ("settings", models.JSONField()),
                ("confirms", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("errored", "Errored"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("verdict", models.CharField(blank=True, max_length=20)),
                ("passes", models.BooleanField(default=False)),
                ("summary", models.TextField(blank=True)),
                ("findings", models.CharField(blank=True, max_length=64)),
                ("blocking", models.JSONField(default=list)),
                ("content", models.TextField(blank=True)),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="campaigns.revision"
                    ),
                ),
                (
                    "rollout",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="campaigns.rollout"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="rollout",
            name="promoted_run",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="campaigns.run"
            ),
        ),
        migrations.AddField(
            model_name="rollout",
            name="run",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="campaigns.run"
            ),
        ),
        migrations.CreateModel(
            name="ReleaseSearch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("upgrade", models.JSONField()),
                ("versions", models.JSONField(null=True)),
                ("tried", models.JSONField(default=list)),
                ("ended", models.BooleanField(default=False)),
                ("note", models.TextField(blank=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="searches", to="campaigns.run"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="promotion",
            name="runs",
            field=models.ManyToManyField(related_name="promotions", to="campaigns.run"),
        ),
        migrations.CreateModel(
            name="LogChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="log", to="campaigns.run"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Diagnosis",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(db_index=True, max_length=64)),
                ("content", models.TextField(blank=True)),
                ("reusable", models.BooleanField(default=True)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="diagnoses", to="campaigns.campaign"
                    ),
                ),
                ("runs", models.ManyToManyField(related_name="diagnoses", to="campaigns.run")),
            ],
        ),
        migrations.CreateModel(
            name="Stage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "approvals",
                    models.PositiveSmallIntegerField(
                        default=0, validators=[django.core.validators.MaxValueValidator(20)]
                    ),
                ),
                (
                    "max_run_age_hours",
                    models.PositiveIntegerField(
                        default=24,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(8760),
                        ],
                        verbose_name="maximum run age, in hours",
                    ),
                ),
                (
                    "promotes_itself",
                    models.BooleanField(default=False, help_text="Only where the stage needs no approval."),
                ),
                (
                    "waits_for_confirmation",
                    models.BooleanField(
                        default=False, help_text="The stage before must be merged and confirmed, not just promoted."
                    ),
                ),
                ("name", models.SlugField(max_length=40, unique=True)),
                ("position", models.PositiveSmallIntegerField(help_text="Lower numbers go first.", unique=True)),
                (
                    "queue",
                    models.SlugField(default="default", help_text="Only its workers plan this stage.", max_length=40),
                ),
            ],
            options={
                "ordering": ["position"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("promotes_itself", False), ("approvals", 0), _connector="OR"),
                        name="approvals_need_a_promoter",
                        violation_error_message="A stage that needs approvals cannot promote itself.",
                    )
                ],
            },
        ),
        migrations.AddField(
            model_name="environment",
            name="stage",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="environments",
                to="campaigns.stage",
            ),
        ),
        migrations.AddField(
            model_name="campaignstage",
            name="stage",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="frozen", to="campaigns.stage"
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="approves",
            field=models.ManyToManyField(blank=True, related_name="approvers", to="campaigns.stage"),
        ),
        migrations.CreateModel(
            name="Variable",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[("env", "Environment variable"), ("backend", "Backend value"), ("file", "File")],
                        default="env",
                        max_length=10,
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("encrypted_value", models.TextField(blank=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "environment",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, to="campaigns.environment"
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="variables", to="campaigns.repository"
                    ),
                ),
                (
                    "stage",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="campaigns.stage"
                    ),
                ),
            ],
            options={
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Fix",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64)),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("summary", models.TextField()),
                ("content", models.TextField()),
                ("offered", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="known_fixes", to="campaigns.campaign"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [models.UniqueConstraint(fields=("campaign", "key"), name="one_fix_per_key")],
            },
        ),
        migrations.CreateModel(
            name="FixBranch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("head", models.CharField(blank=True, max_length=64)),
                ("error", models.TextField(blank=True)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fix_branches",
                        to="campaigns.campaign",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [models.UniqueConstraint(fields=("campaign", "name"), name="one_fix_branch_per_name")],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("scan", "Scan"),
                            ("preview", "Preview"),
                            ("revise", "Revise"),
                            ("plan", "Plan"),
                            ("deliver", "Deliver"),
                            ("follow", "Follow"),
                            ("versions", "Versions"),
                            ("diagnose", "Diagnose"),
                            ("find_safe", "Find Safe"),
                            ("read_fix", "Read Fix"),
                            ("notify", "Notify"),
                            ("check_chain", "Check Chain"),
                        ],
                        max_length=20,
                    ),
                ),
                ("subject_id", models.BigIntegerField()),
                ("queue", models.CharField(default="default", max_length=40)),
                ("due_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("lease", models.UUIDField(null=True)),
                ("lease_expires_at", models.DateTimeField(null=True)),
                ("worker", models.CharField(blank=True, max_length=200)),
                (
                    "campaign",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="campaigns.campaign",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("lease", None)), fields=("kind", "subject_id"), name="one_waiting"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("lease__isnull", False)), fields=("kind", "subject_id"), name="one_running"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("occasion", models.CharField(max_length=64)),
                ("endpoint", models.CharField(max_length=64)),
                ("title", models.TextField()),
                ("body", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="campaigns.campaign"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("campaign", "occasion", "endpoint"), name="announced_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=10)),
                ("source", models.TextField()),
                ("constraint", models.TextField(blank=True)),
                ("locked", models.TextField(blank=True)),
                ("hashes", models.JSONField(default=list)),
                ("file", models.TextField(blank=True)),
                ("line", models.PositiveIntegerField(null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="pins", to="campaigns.environment"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["kind", "source"], name="campaigns_p_kind_ac7f6a_idx")],
            },
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(fields=("promotion", "patch"), name="one_delivery_per_branch"),
        ),
        migrations.AddConstraint(
            model_name="availableversions",
            constraint=models.UniqueConstraint(fields=("repository", "kind", "source"), name="one_list_per_source"),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("campaign", "number"), name="one_revision_per_number"),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.CheckConstraint(
                condition=models.Q(("kind", "approval"), models.Q(("comment", ""), _negated=True), _connector="OR"),
                name="reason_given",
            ),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("kind", "waiver"), _negated=True), ("expires_at__isnull", False), _connector="OR"
                ),
                name="waivers_expire",
            ),
        ),
        migrations.AddConstraint(
            model_name="branchpatch",
            constraint=models.UniqueConstraint(fields=("revision", "branch"), name="one_patch_per_branch"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ["queued", "running"])), fields=("rollout",), name="one_live_run"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("passes", False),
                    models.Q(("status", "finished"), models.Q(("verdict__in", ["", "error"]), _negated=True)),
                    _connector="OR",
                ),
                name="only_a_verdict_passes",
            ),
        ),
        migrations.AddConstraint(
            model_name="rollout",
            constraint=models.UniqueConstraint(fields=("campaign", "environment"), name="one_rollout_per_environment"),
        ),
        migrations.AddConstraint(
            model_name="rollout",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("promotion__isnull", False), models.Q(("delivery", None), ("merged_at", None)), _connector="OR"
                ),
                name="promoted_before_delivered",
            ),
        ),
        migrations.AddConstraint(
            model_name="promotion",
            constraint=models.UniqueConstraint(fields=("stage", "revision"), name="one_promotion_per_revision"),
        ),
        migrations.AddConstraint(
            model_name="environment",
            constraint=models.UniqueConstraint(
                fields=("repository", "name"),
                name="one_environment_per_name",
                violation_error_message="This repository has an environment of that name.",
            ),
        ),
        migrations.AddConstraint(
            model_name="campaignstage",
            constraint=models.UniqueConstraint(fields=("campaign", "position"), name="one_stage_per_position"),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("username"),
                name="one_user_per_name",
                violation_error_message="That username is taken.",
            ),
        ),
        migrations.AddConstraint(
            model_name="variable",
            constraint=models.CheckConstraint(
                condition=models.Q(("stage", None), ("environment", None), _connector="OR"),
                name="variable_has_one_scope",
                violation_error_message="Choose a stage or an environment, not both.",
            ),
        ),
    ]
