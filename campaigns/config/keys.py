"""The secret key, which signs sessions and encrypts variables and credentials."""

import secrets
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

SHORTEST = 32
HOW = "Make one with: python3 -c 'import secrets; print(secrets.token_urlsafe(50))'"


def secret_key(env: environ.Env, home: Path) -> str:
    key: str = env.str("LOCKSTEP_SECRET_KEY", "")
    if not key and env.str("DATABASE_URL", ""):
        raise ImproperlyConfigured(f"Set LOCKSTEP_SECRET_KEY to the same value on the server and every worker. {HOW}")
    key = key or _stored_key(home / "secret.key")
    if len(key) < SHORTEST:
        raise ImproperlyConfigured(f"The secret key needs at least {SHORTEST} characters. {HOW}")
    return key


def _stored_key(path: Path) -> str:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()
