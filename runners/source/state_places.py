"""Where a state is stored, in a form that is the same for its own backend and for whoever reads it.

A reader may use another region, role or endpoint, so only the arguments that name the stored object count.
"""

import hashlib
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass

from runners.source.tree import join

# For each backend, the arguments that together say where its state is.
PLACE = {
    "azurerm": ("storage_account_name", "container_name", "key"),
    "cloud": ("organization", "name"),
    "consul": ("address", "path"),
    "cos": ("bucket", "prefix"),
    "gcs": ("bucket", "prefix"),
    "http": ("address",),
    "kubernetes": ("config_context", "secret_suffix"),
    "local": ("path",),
    "oci": ("bucket", "key"),
    "oss": ("bucket", "prefix"),
    "pg": ("conn_str", "schema_name"),
    "remote": ("organization", "name"),
    "s3": ("bucket", "key"),
}
EXPRESSION = "${"  # marks a value that is not known
IN_THIS_REPOSITORY = "here-"  # begins a key that means another state in each repository
OF_A_UNIT = f"{IN_THIS_REPOSITORY}unit-"  # and this, one that also does in each workspace

_STATE_FILE = "terraform.tfstate"
_DEFAULTS = {
    "cos": {"prefix": "", "key": _STATE_FILE},
    "gcs": {"prefix": ""},
    "kubernetes": {"namespace": "default"},
    "local": {"path": _STATE_FILE, "workspace_dir": "terraform.tfstate.d"},
    "oss": {"prefix": "env:", "key": _STATE_FILE},
    "pg": {"schema_name": "terraform_remote_state"},
    "s3": {"workspace_key_prefix": "env:"},
}
PLACING = frozenset({name for names in (*PLACE.values(), *_DEFAULTS.values()) for name in names} | {"workspaces"})
_URL = re.compile(r"(?:\w+://)?(?:.*@)?(?P<place>[^?#@]*)[^@]*", re.DOTALL)
_CONNECTION_PLACE = re.compile(r"\b(?:host|port|dbname)\s*=\s*\S+")


@dataclass(frozen=True)
class StatePlace:
    key: str  # a digest, which no credential is part of
    shown: str


class NotPlaced(Exception):
    """`argument` is missing or not known. It is empty for a backend that Lockstep does not know."""

    def __init__(self, argument: str = "") -> None:
        self.argument = argument


def place_of(backend: str, arguments: Mapping[str, str], workspace: str, folder: str) -> StatePlace:
    """Raises `NotPlaced`. `folder` is the root's, from which a local path starts."""
    if backend not in PLACE:
        raise NotPlaced
    given = _DEFAULTS.get(backend, {}) | {name: value for name, value in arguments.items() if value}
    workspace = "" if workspace == "default" else workspace
    if backend in ("cloud", "remote"):
        return _place("HCP Terraform", _known(given, "organization"), _service_workspace(given, workspace))
    if backend == "local":
        return _local(given, workspace, folder)
    # A reader often spells out the key under which these two store a workspace.
    if backend == "s3":
        above = (_known(given, "workspace_key_prefix"), workspace) if workspace else ()
        return _place(backend, _known(given, "bucket"), *above, _known(given, "key"))
    parts = [_known(given, name) for name in dict.fromkeys((*PLACE[backend], *_DEFAULTS.get(backend, ())))]
    if backend == "azurerm":
        return _place(backend, *parts[:2], f"{parts[2]}env:{workspace}" if workspace else parts[2])
    if backend in ("consul", "http", "pg"):
        # Any part of an address may be a secret, so it is compared without its credentials, and never shown.
        key = _place(backend, _without_credentials(parts[0]), *parts[1:], workspace).key
        return StatePlace(key, _place(backend, "…", *parts[1:], workspace).shown)
    return _place(backend, *parts, workspace)


def unit_key(path: str) -> str:
    """Of the Terragrunt unit in this folder, which a `dependency` names in place of its state."""
    return OF_A_UNIT + _place("unit", path).key


def _known(given: Mapping[str, str], name: str) -> str:
    if name not in given or EXPRESSION in given[name]:
        raise NotPlaced(name)
    return given[name]


def _service_workspace(given: Mapping[str, str], workspace: str) -> str:
    if "name" in given or not workspace:
        return _known(given, "name")
    prefix = _known(given, "prefix") if "prefix" in given else ""
    return workspace if workspace.startswith(prefix) else prefix + workspace


def _local(given: Mapping[str, str], workspace: str, folder: str) -> StatePlace:
    path = (
        posixpath.join(_known(given, "workspace_dir"), workspace, _STATE_FILE) if workspace else _known(given, "path")
    )
    path = join(folder, path)
    key = _place("local", path).key
    return StatePlace(key if path.startswith("/") else IN_THIS_REPOSITORY + key, f"local: {path}")


def _without_credentials(address: str) -> str:
    if "://" not in address and "=" in address:
        return " ".join(sorted(_CONNECTION_PLACE.findall(address)))
    url = _URL.fullmatch(address)
    return url["place"] if url else ""


def _place(kind: str, *parts: str) -> StatePlace:
    shown = f"{kind}: {'/'.join(part.strip('/') for part in parts if part)}"
    return StatePlace(hashlib.sha256(shown.encode(errors="replace")).hexdigest(), shown)
