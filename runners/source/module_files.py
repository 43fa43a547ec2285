"""Which files of a folder an engine loads, in which order, and what they hold."""

import re
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from runners import hcl
from runners.hcl import hcl_json, respelling

_CONFIGURATION = re.compile(r"[^.].*\.(tf|tofu)(\.json)?")
_OVERRIDE = re.compile(r"(.*[_/])?override\.(tf|tofu)(\.json)?")
_AUTOMATIC_VARIABLES = re.compile(r"(terraform|.*\.auto)\.tfvars(\.json)?")


@lru_cache(maxsize=1024)
def is_configuration(name: str) -> bool:
    return bool(_CONFIGURATION.fullmatch(name))


@lru_cache(maxsize=1024)
def is_override(name: str) -> bool:
    return bool(_OVERRIDE.fullmatch(name))


def is_test(name: str) -> bool:
    return name.endswith((".tftest.hcl", ".tftest.json", ".tofutest.hcl", ".tofutest.json"))


def is_tofu(name: str) -> bool:
    return name.endswith((".tofu", ".tofu.json"))


def is_automatic_var_file(name: str) -> bool:
    return bool(_AUTOMATIC_VARIABLES.fullmatch(name))


def loaded_by(engine: str | None, names: Collection[str]) -> list[str]:
    """The configuration among a folder's files, overrides last. With no engine's name, what either would load."""
    loaded = [name for name in names if is_configuration(name) and _is_read_by(engine, name, names)]
    return sorted(loaded, key=load_order)


def loaded_in(folder: Path, engine: str | None) -> list[str]:
    """It follows no link but configuration, since another may be a placeholder."""
    return loaded_by(engine, [file.name for file in folder.iterdir() if is_configuration(file.name) and file.is_file()])


def load_order(name: str) -> tuple[bool, str]:
    return is_override(name), name


def read_configuration(file: Path) -> hcl.Block:
    """The file with its expressions, in whichever syntax it is written."""
    if file.suffix == ".json":
        return respelling.configuration(_read_json(file), file.name)
    return hcl.read(file, file.name)


def read_var_file(file: Path) -> dict[str, hcl.Attribute]:
    if file.suffix == ".json":
        return respelling.variables(_read_json(file), file.name).attributes
    return hcl.read(file, file.name).attributes


def _read_json(file: Path) -> hcl_json.Block:
    return hcl_json.parse(hcl.read_bytes(file, file.name), file.name)


def _is_read_by(engine: str | None, name: str, neighbours: Collection[str]) -> bool:
    """OpenTofu reads `x.tofu` in place of `x.tf`."""
    if engine == "terraform":
        return not is_tofu(name)
    twin = ".tofu".join(name.rsplit(".tf", 1))
    return engine is None or is_tofu(name) or twin not in neighbours
