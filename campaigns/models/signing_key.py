from django.db import models
from django.utils import timezone


class SigningKey(models.Model):
    """The installation's Ed25519 key for evidence bundles. It is made at its first use."""

    public_key = models.TextField()  # PEM
    encrypted_seed = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return "signing key"
