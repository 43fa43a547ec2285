"""The folders whose pins a revision must move, so that it has every edit to the files of some partial checkouts."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from posixpath import basename

from runners.edits.units import is_terragrunt_file
from runners.git.commit_tree import CommitTree
from runners.hcl import Unreadable
from runners.inputs.extent import extent
from runners.names import LOCK_FILE
from runners.source.module_files import is_configuration
from runners.source.tree import ancestors, parent
from runners.spec import EnvironmentSpec


def folders_to_edit(tree: CommitTree, environments: Iterable[EnvironmentSpec]) -> list[str] | None:
    """None if any of the environments gets everything."""
    files: set[str] = set()
    for environment in environments:
        if (part := extent(tree, environment)) is None:
            return None
        files.update(part.files)
    # A folder above may name the engine in a file that no plan reads, such as mise.toml.
    folders = {above for folder in set(map(parent, files)) for above in ancestors(folder)}
    folders.update(_linking_to(files, folders, tree))
    if any(_may_hold_a_units_pin(basename(file)) for file in files):
        folders.update(tree.folders(is_terragrunt_file))
    return sorted(folders)


def _may_hold_a_units_pin(name: str) -> bool:
    """A unit anywhere may take a version from a data file. Configuration is edited for its own folder's sake."""
    return not (is_configuration(name) or name == LOCK_FILE or name.endswith(".md"))


def _linking_to(files: Collection[str], folders: Collection[str], tree: CommitTree) -> Iterator[str]:
    """A link's name decides how its target is read. Thousands of roots may have the link that `folders` have too."""
    links = [(link, target) for link, target in _targets(tree) if target in files]
    read_as = {(basename(link), target) for link, target in links if parent(link) in folders}
    read_as.update((basename(target), target) for _, target in links)
    return (parent(link) for link, target in links if (basename(link), target) not in read_as)


def _targets(tree: CommitTree) -> Iterator[tuple[str, str]]:
    """Of every link. It does not list the folders that they climb out of, which would cost a read of git for each."""
    read = cache(tree.objects.read)
    for link, blob in tree.objects.names(tree.commit).links.items():
        folder, rest = parent(link), os.fsdecode(read(blob))
        while rest.startswith("../") and folder != ".":
            folder, rest = parent(folder), rest.removeprefix("../")
        with suppress(Unreadable):
            yield link, tree.resolve(f"{folder}/{rest}")
