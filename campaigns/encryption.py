"""Encrypts stored secrets under the secret key. Old keys still decrypt, until `lockstep reencrypt` has run."""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from runners.errors import RunnerError


def encrypt(secret: str) -> str:
    return _keys().encrypt(secret.encode()).decode() if secret else ""


def decrypt(stored: str) -> str:
    try:
        return _keys().decrypt(stored).decode() if stored else ""
    except InvalidToken:
        raise RunnerError(
            "A stored secret was encrypted under another key. Add that key to LOCKSTEP_OLD_SECRET_KEYS, "
            "or enter the repository's credentials and variables again."
        ) from None


def _keys() -> MultiFernet:
    derived = (
        salted_hmac("lockstep.encryption", "", secret=key, algorithm="sha256").digest()
        for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    )
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])
