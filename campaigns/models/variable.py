from collections.abc import Iterable

from django.db import models

from campaigns.encryption import decrypt
from campaigns.models.environment import Environment
from runners import spec


class Variable(models.Model):
    """Set for a repository, or narrowed to one of its stages or environments. The narrowest wins."""

    class Kind(models.TextChoices):
        ENV = spec.VariableKind.ENV.value, "Environment variable"
        BACKEND = spec.VariableKind.BACKEND.value, "Backend value"
        FILE = spec.VariableKind.FILE.value, "File"

    repository = models.ForeignKey("campaigns.Repository", models.CASCADE, related_name="variables")
    stage = models.ForeignKey("campaigns.Stage", models.PROTECT, null=True, blank=True)
    environment = models.ForeignKey(Environment, models.CASCADE, null=True, blank=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.ENV)
    name = models.CharField(max_length=200)
    encrypted_value = models.TextField(blank=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name", "pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(stage=None) | models.Q(environment=None),
                name="variable_has_one_scope",
                violation_error_message="Choose a stage or an environment, not both.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def applies_to(self, environment: Environment) -> bool:
        return self.environment_id in (None, environment.pk) and self.stage_id in (None, environment.stage_id)


def variables_for(environment: Environment, stored: Iterable[Variable]) -> tuple[spec.Variable, ...]:
    widest_first = sorted(stored, key=lambda row: (row.environment_id is not None, row.stage_id is not None))
    winners = {(row.kind, row.name): row for row in widest_first if row.applies_to(environment)}
    return tuple(
        spec.Variable(spec.VariableKind(row.kind), row.name, decrypt(row.encrypted_value)) for row in winners.values()
    )


def registry_tokens(environment: Environment, stored: Iterable[Variable]) -> tuple[spec.Variable, ...]:
    """All that it takes to look up and fetch releases. No cloud credential is decrypted for that."""
    tokens = (row for row in stored if row.kind == Variable.Kind.ENV and row.name.startswith("TF_TOKEN_"))
    return variables_for(environment, tokens)
