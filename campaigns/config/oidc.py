"""Settings for signing in through an OpenID Connect provider."""

from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

PROVIDER_ID = "sso"
_ROLES_WITHOUT_STAGES = ("viewer", "auditor", "operator", "admin")


def providers(env: environ.Env) -> dict[str, Any]:
    """allauth's SOCIALACCOUNT_PROVIDERS."""
    if not (issuer := env.str("LOCKSTEP_OIDC_ISSUER", "").strip().rstrip("/")):
        return {}
    app = {
        "provider_id": PROVIDER_ID,
        "name": "single sign-on",
        "client_id": env.str("LOCKSTEP_OIDC_CLIENT_ID"),
        "secret": env.str("LOCKSTEP_OIDC_CLIENT_SECRET"),
        "settings": {
            "server_url": issuer,
            "scope": env.str("LOCKSTEP_OIDC_SCOPES", "openid profile email").split(),
            "oauth_pkce_enabled": True,
        },
    }
    return {"openid_connect": {"APPS": [app]}}


def grants(text: str) -> list[tuple[str, str, str]]:
    """Reads `GROUP=ROLE; GROUP=approver:STAGE` as (group, role, stage). A group's name may hold commas and `=`."""
    found = []
    for entry in filter(str.strip, text.split(";")):
        group, _, grant = entry.rpartition("=")
        role, _, stage = (part.strip() for part in grant.partition(":"))
        if not group.strip() or not (role == "approver" if stage else role in _ROLES_WITHOUT_STAGES):
            raise ImproperlyConfigured(
                f"LOCKSTEP_OIDC_ROLES cannot use {entry.strip()!r}. Write GROUP=approver:STAGE, or GROUP=ROLE with one "
                f"of {', '.join(_ROLES_WITHOUT_STAGES)}, and put a semicolon between entries."
            )
        found.append((group.strip(), role, stage))
    return found
