"""What the remote modules of an environment may read in the repository that calls them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from posixpath import basename

from runners.revision.requirements import Requirements
from runners.source.gathering import Gathering
from runners.source.memory import per_tree
from runners.source.modules import closure
from runners.source.paths import NamedPath, named_paths
from runners.source.patterns import ANYTHING, MODULE, ROOT
from runners.source.programs import names_a_program
from runners.source.terragrunt.layout import is_unit_path
from runners.source.tree import Tree, is_outside, join
from runners.verdict.reach.file_reach import DOWNLOADS

# No folder is named before the unknown part, so that may be a whole path which the caller passes.
_LEADS_ANYWHERE = re.compile(rf"[{MODULE}{ROOT}./\\]*{ANYTHING}")


@dataclass(frozen=True)
class RemoteReads:
    paths: frozenset[NamedPath] = frozenset()  # from the root
    is_open: bool = False  # a module computes a path, runs a program, or could not be searched
    names: frozenset[str] = frozenset()  # of the files that are read from a folder which is not known

    def __or__(self, other: "RemoteReads") -> "RemoteReads":
        return RemoteReads(self.paths | other.paths, self.is_open or other.is_open, self.names | other.names)


def remote_reads(side: Requirements, tree: Tree, root: str) -> RemoteReads:
    """Of the modules that this side has fetched for the root."""
    found = RemoteReads(is_open=bool(side.unread))
    for package in side.fetched:
        found |= _in_package(*package)
    if is_unit_path(tree, root):  # it runs in Terragrunt's cache, from where `..` leads elsewhere
        climbing = {each for each in found.paths if ".." in each.text}
        found = replace(found, paths=found.paths - climbing) | _anywhere(*climbing)
    return found


@per_tree
def _in_package(package: Tree, subfolder: str) -> RemoteReads:
    found = RemoteReads()
    for module in closure(package, package.resolve(subfolder)):
        files = [file.file for file in module.files.values()]
        if module.problems or module.computed or any(names_a_program(package, file) for file in files):
            found |= RemoteReads(is_open=True)
        for file in files:
            for named in package.parsed(file, named_paths, file):
                for reads in _led_to(named, package, module.folder):
                    found |= reads
    return found


def _led_to(named: NamedPath, package: Tree, folder: str) -> Iterator[RemoteReads]:
    text = named.text
    is_in_package = text.startswith(MODULE) and not is_outside(join(folder, f"./{text[1:]}"))
    if _LEADS_ANYWHERE.match(text):
        # Elsewhere than in a read, `${path.module}/${name}` is mostly where something is written.
        if named.is_read or (".." in text and not is_in_package):
            yield _anywhere(named)
    elif is_in_package:
        if named.is_read and Gathering(package, folder).add_named(named, folder):
            yield RemoteReads(is_open=True)
    else:
        if text.startswith(MODULE):
            text = f"{ROOT}/{DOWNLOADS}/package/{folder}/{text[1:]}"
        yield RemoteReads(paths=frozenset([replace(named, text=text)]))


def _anywhere(*paths: NamedPath) -> RemoteReads:
    return RemoteReads(is_open=bool(paths), names=frozenset(basename(each.text) for each in paths))
