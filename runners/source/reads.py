"""What a root reads on disk. It errs toward more, since a file that is missed lets a stale run stand."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from runners.source.declarations import Form
from runners.source.gathering import Gathering, is_another
from runners.source.modules import load
from runners.source.paths import NamedPath
from runners.source.terragrunt.layout import is_unit_path
from runners.source.terragrunt.loading import load_unit
from runners.source.terragrunt.reading import add_surroundings, add_unit
from runners.source.terragrunt.unit import Catalog
from runners.source.tree import Tree, ancestors, join
from runners.source.version_files import VERSION_FILES


@dataclass(frozen=True, kw_only=True, slots=True)
class Reads:
    files: tuple[str, ...]  # those that exist now, sorted; a symlink is listed beside its target
    # Those of a unit's files that bear on a run, but whose edits are not the unit's own: its dependencies'
    # configuration, and the rest of its module's package.
    indirect: frozenset[str]
    undetermined: tuple[str, ...]  # each reason why it may read more than `covers` knows; empty if there is none
    folders: frozenset[str]  # modules, with all below them but other roots and units
    paths: frozenset[str]  # with all below them
    patterns: frozenset[str]
    of_unit: bool
    tree: Tree = field(repr=False, compare=False)

    def covers(self, path: str) -> bool:
        """Also true of a path that does not exist, if a file there would be read."""
        above = list(ancestors(posixpath.normpath(path)))
        below_a_module = list(takewhile(lambda step: step not in self.folders, above))
        return (
            (below_a_module != above and not any(is_another(self.tree, step, self.of_unit) for step in below_a_module))
            or not self.paths.isdisjoint(above)
            or self.matches(path)
        )

    def matches(self, path: str) -> bool:
        """Whether one of the patterns leads to it."""
        above = list(ancestors(posixpath.normpath(path)))
        return any(fnmatchcase(step, pattern) for pattern in self.patterns for step in above[:-1])


def reads(
    root: Path | Tree,
    environment_path: str,
    extra_files: Iterable[str] = (),
    catalogs: Iterable[Catalog] = (),
    remote_paths: Iterable[NamedPath] = (),
) -> Reads:
    """`extra_files` are the var and backend files, relative to the environment's path.

    `catalogs` are the fetched sources of a stack's units. Without its own, such a unit may read anything.
    `remote_paths` are those that its remote modules name, from the root.
    """
    tree, catalogs = Tree.of(root), tuple(catalogs)
    found = Gathering(tree, tree.resolve(environment_path))
    found.follow(environment_path, whole=False)
    unit = load_unit(tree, found.root, catalogs=catalogs) if is_unit_path(tree, found.root) else None
    if unit:
        add_unit(found, unit)
    else:
        found.add_closure(found.root)
    for path in extra_files:
        found.add_path(join(found.root, path))
        if ".tfvars" in path:
            found.add_named_in(join(found.root, path), found.root)
    for named in remote_paths:
        if (reason := found.add_named(named, found.root)) and named.is_read:
            found.undetermined.add(f"In a remote module: {reason}")
    for above in ancestors(found.root):
        listing = tree.listing(above)
        for name in VERSION_FILES:
            if name in listing.files or name in listing.folders:
                found.add_path(join(above, name))
            else:
                found.paths.add(join(above, name))
    direct = frozenset(found.files) if unit else None
    if unit:
        add_surroundings(found, unit, catalogs)
    return Reads(
        files=tuple(sorted(found.files)),
        indirect=frozenset() if direct is None else frozenset(found.files - direct),
        undetermined=tuple(sorted(found.undetermined)),
        folders=frozenset(found.folders),
        paths=frozenset(found.paths),
        patterns=frozenset(found.patterns),
        of_unit=found.of_unit,
        tree=tree,
    )


def may_call_remote_modules(found: Reads) -> bool:
    if found.of_unit:
        return True
    files = (file for folder in found.folders for file in load(found.tree, folder).files.values())
    sources = (entry.source for file in files for entry in file.entries if entry.form is Form.MODULE)
    return any(source and not source.value.startswith(".") for source in sources)
