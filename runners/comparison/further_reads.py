"""What a root's files may lead to beyond the paths that its configuration names."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from posixpath import basename

from runners.comparison.asides import is_prose
from runners.hcl import Unreadable
from runners.source.module_files import is_configuration
from runners.source.paths import NamedPath
from runners.source.programs import names_a_program
from runners.source.reads import Reads, reads
from runners.source.terragrunt.unit import Catalog
from runners.source.tree import Tree, ancestors, is_outside, join, parent, relative_to
from runners.spec import EnvironmentSpec
from runners.verdict.reach import harmless

_MAY_HOLD_PATHS = (".yaml", ".yml", ".json", ".toml", ".sh")
_UPWARD_PATH = re.compile(rb"(?<![\w.])(?:\.\./)++[\w.@+/-]*(?![\w.@+-]*[$*{])")  # up to a computed part's folder


def widened_reads(
    tree: Tree, environment: EnvironmentSpec, catalogs: Iterable[Catalog], remote_paths: Collection[NamedPath]
) -> Reads:
    """With what its data files and scripts name by `../`, as a chart does its dependency. Raises `Unreadable`."""
    root, catalogs = tree.resolve(environment.path), tuple(catalogs)
    named = [*environment.var_files, *environment.backend_files]
    searched: set[str] = set()
    while True:
        found = reads(tree, environment.path, named, catalogs, remote_paths)
        files = {file for file in found.files if file.endswith(_MAY_HOLD_PATHS)} - found.indirect - searched
        searched |= files
        more = {path for file in files for path in _named_by(tree, file, root)} - found.paths
        if not more:
            return found
        named += (relative_to(path, root) for path in sorted(more))


def runs_programs(found: Reads) -> bool:
    """Whether its own files have a local provisioner or an `external` data source. Those may read any file."""
    files = (file for file in found.files if is_configuration(basename(file)) or file.endswith(".hcl"))
    return any(names_a_program(found.tree, file) for file in files if file not in found.indirect)


def may_matter_to_a_program(tree: Tree, path: str) -> bool:
    """The verdict leaves out the same kinds of file, unless they are named."""
    return not (harmless.is_terraforms_own(path) or harmless.is_housekeeping(path) or is_prose(tree, path))


def _named_by(tree: Tree, file: str, root: str) -> Iterator[str]:
    if harmless.is_terraforms_own(file) or harmless.is_housekeeping(file):
        return
    with suppress(Unreadable):
        for text in tree.parsed(file, _upward_paths, file):
            # Nothing says whether it starts at the file, or where the engine runs.
            for path in join(parent(file), text), join(root, text):
                if (
                    not is_outside(path)
                    and path not in ancestors(root)
                    and (tree.is_file(path) or tree.is_folder(path))
                ):
                    yield path


def _upward_paths(data: bytes, name: str, *, is_json: bool) -> list[str]:
    return sorted({text.decode() for text in _UPWARD_PATH.findall(data)})
