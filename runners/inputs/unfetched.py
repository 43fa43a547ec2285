"""The submodules and Git LFS files that a root may read. Without their content, both sides would plan alike."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property

from runners.git.commit_tree import CommitTree
from runners.hcl import Unreadable
from runners.source.module_files import is_configuration
from runners.source.paths import written_names
from runners.source.reads import Reads
from runners.source.tree import Tree, ancestors

_POINTER = b"version https://git-lfs.github.com/spec/v1"


class Unfetched:
    def __init__(self, tree: CommitTree, submodules: Sequence[str]) -> None:
        """`submodules` are those that are not fetched yet."""
        self._tree, self._submodules = tree, submodules
        self._names: dict[str, set[str]] = {}

    @property
    def may_have_any(self) -> bool:
        return bool(self._submodules) or self._uses_lfs

    def read_by(self, reads: Reads) -> Iterator[str]:
        for path in self._submodules:
            if leads_to_submodule(reads, path) or self._may_be_read(reads, path):
                yield path
        for path in reads.files:
            if self._is_pointer(path) and (_leads_into(reads, path) or self._may_be_read(reads, path)):
                yield path

    def among(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if path in self._submodules or self._is_pointer(path)]

    def written_pointers(self, paths: Iterable[str] | None) -> list[str]:
        """Among these files, or all, once they are on disk."""
        if not self._uses_lfs:
            return []
        disk, paths = Tree(self._tree.root), self._tree.paths() if paths is None else paths
        return [path for path in paths if disk.start_of(path, len(_POINTER)) == _POINTER]

    @cached_property
    def everything(self) -> list[str]:
        return [*self._submodules, *filter(self._is_pointer, self._tree.paths())]

    @cached_property
    def _uses_lfs(self) -> bool:
        return any(b"filter=lfs" in self._read(path) for path in self._tree.paths(".gitattributes"))

    def _is_pointer(self, path: str) -> bool:
        """Never true of a symlink, whose target is listed too."""
        return self._uses_lfs and self._tree.start_of(path, len(_POINTER)) == _POINTER

    def _may_be_read(self, reads: Reads, path: str) -> bool:
        """For what no path is known to lead to, such as a theme for the docs of a root at the top."""
        if reads.covers(path) and (reads.undetermined or _is_source(path)):
            return True
        # A computed path may lead anywhere. Any other stays below a module's folder.
        steps = [step for step in ancestors(path) if step not in reads.folders and step != "."]
        names = {posixpath.basename(step) for step in steps if reads.undetermined or reads.covers(step)}
        return bool(names) and any(names & self._names_in(file) for file in reads.files if _is_source(file))

    def _names_in(self, file: str) -> set[str]:
        if file not in self._names:
            self._names[file] = set()
            with suppress(Unreadable):  # the root's reads are undetermined then
                self._names[file] = written_names(self._tree.read(file), file)
        return self._names[file]

    def _read(self, path: str) -> bytes:
        with suppress(Unreadable):
            return self._tree.read(path)
        return b""


def leads_to_submodule(reads: Reads, submodule: str) -> bool:
    return _leads_into(reads, submodule) or _may_match_below(reads, submodule)


def _is_source(path: str) -> bool:
    return is_configuration(posixpath.basename(path)) or ".tfvars" in path


def _leads_into(reads: Reads, path: str) -> bool:
    """Whether a module call, or a path that the source names, lies in `path` or holds it."""
    if any(path in ancestors(named) for named in (*reads.paths, *reads.folders)):
        return True
    if not reads.paths.isdisjoint(ancestors(path)):
        return True
    return any(fnmatchcase(step, pattern) for pattern in reads.patterns for step in ancestors(path))


def _may_match_below(reads: Reads, submodule: str) -> bool:
    """Nothing can be listed there, so a pattern counts if its fixed start leads toward the submodule or into it."""
    starts = [pattern.partition("*")[0] for pattern in reads.patterns]
    return any(submodule.startswith(start) or start.startswith(f"{submodule}/") for start in starts)
