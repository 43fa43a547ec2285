"""The last check before an engine opens a backend. Opening `cloud` or `remote` can create a workspace."""

import re
from pathlib import Path

from runners import hcl
from runners.errors import RunnerError
from runners.source.declarations import declarations
from runners.source.module_files import loaded_in

_MAY_NAME_THE_SERVICE = re.compile(rb'\bcloud"?\s*[{:/]|\bbackend\b[^=]{0,200}?\bremote\b')


def require_no_service(root: Path, engine: str) -> None:
    """Raises if the engine would open such a backend in this folder, as it is on disk now."""
    place = ""
    for name in loaded_in(root, engine):
        data, is_json = (root / name).read_bytes(), name.endswith(".json")
        if not (is_json or b"backend" in data or b"cloud" in data):
            continue
        try:
            backend = declarations(data, name, is_json=is_json).backend
        except hcl.Unreadable:
            if _MAY_NAME_THE_SERVICE.search(data):  # the engine may read what Lockstep cannot
                raise
            continue
        if backend:
            place = f"{name}:{backend.line}" if backend.is_service else ""
    if place:
        raise RunnerError(
            f"{place} keeps a state in HCP Terraform or Terraform Enterprise, and here the engine would open it, "
            "which can create a workspace. Lockstep does not let it, so it cannot plan this environment."
        )
