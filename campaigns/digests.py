"""One way to name a set of facts by its content."""

import hashlib

import msgspec


def digest(*facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts, order="deterministic")).hexdigest()
