"""Whether the two sides are the same in everything that source could reach, so that there is nothing to prove."""

import os
from pathlib import Path

from runners import hcl
from runners.names import LOCK_FILE
from runners.plans.plan import Plan
from runners.plans.values import decode, encode, without_nulls
from runners.source.declarations import declarations
from runners.source.engine_files import only_versions_differ
from runners.source.module_files import is_configuration
from runners.source.tree import Tree
from runners.source.version_files import TERRAGRUNT_FILE, VERSION_FILES
from runners.verdict.observed import PlannedSide


def repinned(base: PlannedSide, upgraded: PlannedSide, changed: tuple[str, ...]) -> set[str]:
    """The changed files, such as a workflow, in which only the engine's version differs."""
    before, after = repository_of(base), repository_of(upgraded)
    return {name for name in changed if only_versions_differ(before, after, name)}


def nothing_differs(base: PlannedSide, upgraded: PlannedSide, changed: tuple[str, ...]) -> bool:
    """`changed` are the repository's files that differ. Raises `CannotProve`."""
    try:
        if any(_content(repository_of(base), name) == _content(repository_of(upgraded), name) for name in changed):
            return False  # a mode, a symlink or a submodule changed, and no content shows that
        return _within_reach(base, changed) == _within_reach(upgraded, changed)
    except hcl.Unreadable:
        return False


def _within_reach(side: PlannedSide, changed: tuple[str, ...]) -> list[object]:
    tree, files = side.reach.configuration.tree, side.reach.file_reach.files
    folders = {key: os.path.relpath(folder, tree.root) for key, folder in tree.modules.items()}
    sources = (file for folder in {tree.root, *tree.modules.values()} for file in folder.glob("*.t*"))
    calls_provider = any(b"provider::" in files.content(file) for file in sources)
    repository = repository_of(side)
    edited = [name for name in changed if Path(name).name not in (LOCK_FILE, TERRAGRUNT_FILE, *VERSION_FILES)]
    return [
        folders,
        {name: side.packages.digests(name) for name in side.packages.names()},
        [_without_pins(_content(repository, name), Path(name).name) for name in edited],
        files.digest(tree.root / LOCK_FILE) if calls_provider else "",
        _values(side.plan),
        dict(tree.environment),
    ]


def repository_of(side: PlannedSide) -> Tree:
    tree = side.reach.configuration.tree
    return tree.repository or Tree(tree.checkout)


def _content(repository: Tree, name: str) -> bytes:
    """A partial checkout may lack a changed file."""
    return repository.read(name) if repository.is_file(repository.resolve(name)) else b""


def _without_pins(data: bytes, name: str) -> bytes:
    """What a pin leads to is compared instead."""
    if not is_configuration(name):
        return data
    entries = declarations(data, name, is_json=name.endswith(".json")).entries
    pins = [text for entry in entries for text in (entry.source, entry.version) if text]
    for pin in sorted(pins, key=lambda text: text.start, reverse=True):
        data = data[: pin.start] + data[pin.end :]
    return data


def _values(plan: Plan) -> bytes:
    objects = plan.data | {address + deposed: stored.values for (address, deposed), stored in plan.managed.items()}
    return encode(
        [plan.variables, plan.moves, {address: without_nulls(decode(raw)) for address, raw in objects.items()}]
    )
