"""Reading private keys as people paste them."""

import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, SSHPrivateKeyTypes
from django.core.exceptions import ValidationError

_BLOCK = re.compile(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(-----END [A-Z ]*PRIVATE KEY-----)", re.DOTALL)
_LOCKED = "This key has a passphrase. Enter one without."


def signing_key(text: str) -> str:
    """The key as `ssh-keygen` writes it."""
    key = _load(text)
    # These give the same signature each time, so a second try at a delivery makes the same commit.
    if not isinstance(key, Ed25519PrivateKey | RSAPrivateKey):
        raise ValidationError("Use an Ed25519 or RSA key. Make one with: ssh-keygen -t ed25519")
    return key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()


def app_key(text: str) -> str:
    key = _load(text)
    if not isinstance(key, RSAPrivateKey):
        raise ValidationError("An App's key is an RSA key. Paste the .pem file that GitHub made for the App.")
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def are_the_same(first: str, second: str) -> bool:
    try:
        keys = _load(first), _load(second)
    except ValidationError:
        return False
    return bool(keys[0].public_key() == keys[1].public_key())


def _load(text: str) -> PrivateKeyTypes | SSHPrivateKeyTypes:
    # A secret store may have indented it, or put spaces or \n in place of its line breaks.
    block = _BLOCK.search(text.replace("\\n", "\n"))
    if not block:
        raise ValidationError("Paste the whole private key, from its BEGIN line to its END line. This is not one.")
    begin, content, end = block.groups()
    if "ENCRYPTED" in begin or "Proc-Type" in content:
        raise ValidationError(_LOCKED)
    data = "\n".join([begin, *content.split(), end, ""]).encode(errors="replace")
    load = serialization.load_ssh_private_key if "OPENSSH" in begin else serialization.load_pem_private_key
    try:
        return load(data, None)
    except TypeError:
        raise ValidationError(_LOCKED) from None
    except (ValueError, UnsupportedAlgorithm):
        raise ValidationError("This private key is damaged, or of a kind that Lockstep cannot use.") from None
