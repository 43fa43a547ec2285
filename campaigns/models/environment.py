from collections.abc import Iterable

from django.db import models
from django.urls import reverse
from msgspec import structs

from campaigns.models import validators
from campaigns.models.command import Command
from campaigns.models.reads import SensitiveOutput
from campaigns.models.scoped import may_apply_to, widest_first
from runners.spec import DEFAULT_ENGINE, Engine, EngineOrigin, EnvironmentSpec, RootKind, Variable

_KINDS = {RootKind.PLAIN: "Plain root", RootKind.TERRAGRUNT: "Terragrunt unit", RootKind.HCP: "HCP Terraform workspace"}


class EnvironmentQuerySet(models.QuerySet["Environment"]):
    def in_use(self) -> "EnvironmentQuerySet":
        return self.filter(ignored=False, missing=False, repository__archived_at=None)

    def listed(self) -> "EnvironmentQuerySet":
        return self.filter(removed_at=None)


class Environment(models.Model):
    # What decides which state is planned, and how.
    SETTINGS = ("path", "branch", "engine", "workspace", "var_files", "backend_files", "backend_values")

    repository = models.ForeignKey("campaigns.Repository", models.CASCADE, related_name="environments")
    name = models.CharField(max_length=300)
    stage = models.ForeignKey("campaigns.Stage", models.PROTECT, null=True, blank=True, related_name="environments")
    path = models.CharField("root folder", max_length=500, validators=[validators.inner_path])
    branch = models.CharField(
        max_length=200, blank=True, validators=[validators.branch_name], help_text="Empty means the base branch."
    )
    engine = models.CharField(max_length=40, default=str(DEFAULT_ENGINE), validators=[validators.engine_name])
    engine_origin = models.CharField(max_length=10, default=EngineOrigin.UNKNOWN.value)
    engine_place = models.TextField(blank=True)  # the file and line that name the engine, or its range
    kind = models.CharField(max_length=10, default=RootKind.PLAIN.value)  # a scan tells it from the files
    stack_file = models.TextField(blank=True)  # the terragrunt.stack.hcl that generates a unit
    terragrunt_version = models.CharField(max_length=100, blank=True)
    terragrunt_place = models.TextField(blank=True)  # the file and line that name it; empty if a person did
    unit = models.JSONField(default=dict)  # a unit's includes, dependencies and unknowns, for people to read
    workspace = models.CharField(max_length=90, blank=True, validators=[validators.workspace_name])
    var_files = models.JSONField(default=list, blank=True)
    backend_files = models.JSONField(default=list, blank=True)
    backend_values = models.JSONField(default=dict, blank=True)
    lock_file = models.CharField(max_length=600, blank=True)  # empty where none is committed
    pins_digest = models.CharField(max_length=64, blank=True)  # lets a rescan leave unchanged pins alone
    reads_digest = models.CharField(max_length=64, blank=True)  # and the same for the states that it has and reads
    ignored = models.BooleanField(default=False, help_text="It is not an environment. Campaigns take no notice of it.")

    discovery_digest = models.CharField(max_length=64, blank=True)  # of what a scan found; empty if a person added it
    corrected = models.JSONField(default=list)  # the fields that a person set, which a scan leaves alone
    state_digest = models.CharField(max_length=64, blank=True)  # of its backend and workspace, as last scanned
    state_is_complete = models.BooleanField(default=False)  # its files and settings say where the state is
    committed_files = models.JSONField(default=list)  # those of its var and backend files that git has held
    missing = models.BooleanField(default=False)  # its configuration, or one of those files, is gone from its branch
    missing_because = models.TextField(blank=True)
    unreadable = models.TextField(blank=True)  # the file and line that keep a scan from seeing all its pins
    # Set where campaigns have used it, since their evidence names it. It is then also missing and ignored.
    removed_at = models.DateTimeField(null=True)
    # Rises with every change to its settings, variables or remote. Runs and reviews of an older edition don't stand.
    edition = models.PositiveIntegerField(default=1)

    objects = EnvironmentQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        indexes = [models.Index(fields=["repository", "path"], name="environment_by_path")]
        constraints = [
            models.UniqueConstraint(
                fields=["repository", "name"],
                condition=models.Q(removed_at=None),
                name="one_environment_per_name",
                violation_error_message="This repository has an environment of that name.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("environment", args=[self.pk])

    @property
    def is_in_use(self) -> bool:
        return not (self.ignored or self.missing)

    @property
    def engine_is_known(self) -> bool:
        """If not, `engine` is a stand-in that no page should show."""
        return self.engine_origin != EngineOrigin.UNKNOWN

    @property
    def engine_in_words(self) -> str:
        if not self.engine_is_known:
            return "Not known until a plan reads its state"
        return f"{self.engine}, {EngineOrigin(self.engine_origin).in_words(self.engine_place)}"

    @property
    def is_unit(self) -> bool:
        return self.kind == RootKind.TERRAGRUNT

    @property
    def kind_in_words(self) -> str:
        return _KINDS[RootKind(self.kind)]

    @property
    def terragrunt_is_set(self) -> bool:
        """By a person, whose word a scan leaves alone."""
        return bool(self.terragrunt_version) and not self.terragrunt_place

    @property
    def terragrunt_in_words(self) -> str:
        if not self.terragrunt_version:
            return "No file names one release"
        origin = EngineOrigin.SETTING if self.terragrunt_is_set else EngineOrigin.FILE
        return f"{self.terragrunt_version}, {origin.in_words(self.terragrunt_place)}"

    def spec(self, variables: tuple[Variable, ...] = (), commands: Iterable[Command] = ()) -> EnvironmentSpec:
        """`commands` are the repository's."""
        texts = {row.kind: row.text for row in widest_first(commands, self)}
        return EnvironmentSpec(
            name=self.name,
            path=self.path,
            engine=Engine.parse(self.engine),
            kind=RootKind(self.kind),
            stack_file=self.stack_file,
            terragrunt_version=self.terragrunt_version,
            terragrunt_place=self.terragrunt_place,
            workspace=self.workspace,
            var_files=tuple(self.var_files),
            backend_files=tuple(self.backend_files),
            backend_values=tuple(self.backend_values.items()),
            variables=variables,
            prepare_command=texts.get(Command.Kind.PREPARE, ""),
            credentials_command=texts.get(Command.Kind.CREDENTIALS, ""),
            engine_origin=EngineOrigin(self.engine_origin),
            engine_place=self.engine_place,
        )

    def spec_for_a_run(self, variables: tuple[Variable, ...]) -> EnvironmentSpec:
        """With the workspaces that its backend's other environments cover. Ignoring one is a person's choice too."""
        siblings = (
            self.repository.environments.listed()
            .filter(path=self.path)
            .only("workspace", "backend_files", "backend_values", "repository")
        )
        backend = self.backend_files, self.backend_values
        known = [
            each.workspace or "default" for each in siblings if (each.backend_files, each.backend_values) == backend
        ]
        commands = self.repository.commands.filter(may_apply_to(self))
        branch = self.branch or self.repository.base_branch
        # Those of all environments, since what it reads may be known only once it is planned.
        sensitive = SensitiveOutput.objects.order_by("name").values_list("name", flat=True).distinct()
        return structs.replace(
            self.spec(variables, commands),
            known_workspaces=tuple(known),
            branch=branch,
            sensitive_outputs=tuple(sensitive),
        )


class Pin(models.Model):
    """A constraint as the last scan found it, with the lock file's version and hashes."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="pins")
    kind = models.CharField(max_length=10)
    source = models.TextField()
    constraint = models.TextField(blank=True)
    locked = models.TextField(blank=True)
    hashes = models.JSONField(default=list)
    file = models.TextField(blank=True)
    line = models.PositiveIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["kind", "source"])]

    def __str__(self) -> str:
        return f"{self.source} {self.constraint}"
