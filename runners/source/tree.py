"""A checkout's files, by paths relative to its top. Nothing outside it is ever read."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path

from runners import hcl
from runners.errors import RunnerError
from runners.source.declarations import Declarations, declarations
from runners.source.memory import Memory, per_tree
from runners.source.parses import Parsed, Parser, Parses

MAX_LINKS = 40
MAX_FOLDER_DEPTH = 64
IGNORED_FOLDERS = frozenset({".git", ".terraform"})
DOWNLOADS = frozenset({".terragrunt-cache", ".terragrunt-stack", ".external_modules", ".venv", "node_modules"})


class ProblemKind(StrEnum):
    UNREAD_PIN = "unread_pin"  # only a run can tell what is pinned there
    OTHER = "other"


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    message: str
    kind: ProblemKind = ProblemKind.OTHER

    @classmethod
    def of(cls, error: hcl.Unreadable) -> "Problem":
        return cls(error.file, error.line, f"{posixpath.basename(error.file)} {error.reason}")

    def without_kind(self) -> dict[str, str | int]:
        """As a unit's unknowns are shown and stored."""
        return {"file": self.file, "line": self.line, "message": self.message}


class BadLink(hcl.Unreadable):
    """A path that loops or leaves the repository."""


@dataclass(frozen=True, slots=True)
class Listing:
    """Names in order. They are the keys of dictionaries, since a folder may hold thousands."""

    files: Collection[str] = ()  # every symlink counts as a file
    folders: Collection[str] = ()
    links: Collection[str] = ()
    error: str = ""

    @classmethod
    def of(cls, files: Iterable[str], folders: Iterable[str], links: Iterable[str]) -> "Listing":
        return cls(_in_order(files, IGNORED_FOLDERS), _in_order(folders, IGNORED_FOLDERS), _in_order(links, ()))


class Tree:
    """Remembers what it has read. Pass one in place of a path to share that work, while no file changes.

    Each method that looks at a file tells `memory` which fact it looked at.
    """

    def __init__(self, root: Path, *, memory: Memory | None = None, parses: Parses | None = None) -> None:
        self.root = root.resolve()
        self.memory = memory or Memory()
        self._parses = parses or Parses()
        self._listings: dict[str, Listing] = {}

    @classmethod
    def of(cls, root: "Path | Tree") -> "Tree":
        if isinstance(root, Tree):
            return root
        if not root.is_dir():
            raise RunnerError(f"{root} is not a folder. Give the folder that holds the configuration.")
        return Tree(root)

    def listing(self, folder: str) -> Listing:
        folder = self._real(folder)
        self.memory.note(names_in(folder))
        return self._listing(folder)

    def folders(self, holding: Callable[[str], object] | None = None) -> Iterator[str]:
        """Every folder in order, without symlinks and what other tools have downloaded.

        With `holding`, only those that have a file whose name it accepts.
        """
        pending = ["."]
        while pending:
            listing = self.listing(folder := pending.pop())
            if holding is None or any(map(holding, listing.files)):
                yield folder
            pending += reversed([join(folder, name) for name in listing.folders if name not in DOWNLOADS])

    def is_folder(self, path: str) -> bool:
        return path == "." or path.rpartition("/")[2] in self._around(path).folders

    def is_file(self, path: str) -> bool:
        return path.rpartition("/")[2] in self._around(path).files

    def resolve(self, path: str) -> str:
        return self.trace(path)[-1]

    def trace(self, path: str) -> list[str]:
        """The symlinks that `path` passes through, and last where it ends, which need not exist."""
        folder, _, name = path.rpartition("/")
        if folder and name not in ("", ".", ".."):  # most paths end in a plain name, and share the way there
            try:
                *links, here = _traced(self, folder)
            except BadLink:
                return _traced(self, path)  # for an error that names the whole path
            self.memory.note(step := name if here == "." else f"{here}/{name}")
            if name not in self._listing(here).links:
                return [*links, step]
        return _traced(self, path)

    def read(self, path: str) -> bytes:
        real = self.resolve(path)
        if not self._exists(real):
            raise hcl.Unreadable(path, 1, "points to a file that does not exist. Restore the file or remove the link.")
        return self._bytes(real)

    def start_of(self, path: str, size: int) -> bytes:
        """The first bytes of a plain file of any size. Empty for anything else."""
        with suppress(OSError):
            if not (self.root / path).is_symlink():
                with (self.root / path).open("rb") as file:
                    return file.read(size)
        return b""

    def parsed(self, path: str, parser: Parser[Parsed], name: str) -> Parsed:
        """What the parser makes of a file, which errors call `name`. Callers share it, and must not change it."""
        is_json, (content_id, read) = path.endswith(".json"), self._content(path)
        return self._parses.get(parser, is_json, content_id, lambda: parser(read(), name, is_json=is_json))

    def declarations(self, path: str) -> Declarations:
        """What a configuration file declares. A symlink gives its target's, under the target's name."""
        try:
            real = self.resolve(path)
            return self.parsed(path, _unnamed_declarations, real).named(real)
        except hcl.Unreadable as error:
            return Declarations(error.file, error=error)

    def _around(self, path: str) -> Listing:
        """The listing that holds `path`, for a caller that looks at that name alone."""
        folder = self._real(parent(path))
        self.memory.note(join(folder, path.rpartition("/")[2]))
        return self._listing(folder)

    def _listing(self, folder: str) -> Listing:
        if folder not in self._listings:
            is_too_deep = folder.count("/") >= MAX_FOLDER_DEPTH
            self._listings[folder] = _TOO_DEEP if is_too_deep else self._list(folder)
        return self._listings[folder]

    def _real(self, folder: str) -> str:
        """Where to list a folder. On disk, the system follows any symlinks."""
        return folder

    def _list(self, folder: str) -> Listing:
        try:
            with os.scandir(self.root / folder) as found:
                entries = list(found)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return Listing()
        except OSError as error:
            return Listing(error=f"This folder cannot be read: {error.strerror}.")
        folders = {entry.name for entry in entries if entry.is_dir(follow_symlinks=False)}
        files = (entry.name for entry in entries if entry.name not in folders)
        return Listing.of(files, folders, (entry.name for entry in entries if entry.is_symlink()))

    def _target(self, link: str) -> Path:
        return (self.root / link).readlink()

    def _exists(self, real: str) -> bool:
        return self.is_file(real) or os.path.lexists(self.root / real)

    def _bytes(self, real: str) -> bytes:
        return hcl.read_bytes(self.root / real, real)

    def _content(self, path: str) -> tuple[bytes, Callable[[], bytes]]:
        """An id that equal contents share, and a way to get the content."""
        data = self.read(path)
        return hashlib.sha256(data).digest(), lambda: data


_TOO_DEEP = Listing(error=f"This folder is deeper than the limit of {MAX_FOLDER_DEPTH} levels. Move it up.")


@per_tree
def _traced(tree: Tree, path: str) -> list[str]:
    links: list[str] = []
    here, pending = ".", path.split("/")
    while pending:
        name = pending.pop(0)
        step = join(here, name)
        if is_outside(step) or path.startswith("/"):
            raise BadLink(path, 1, "leads out of the repository. Move its target in, or start from a higher folder.")
        tree.memory.note(step)
        if name not in tree._listing(here).links:
            here = step
            continue
        links.append(step)
        if len(links) > MAX_LINKS:
            raise BadLink(path, 1, "is a loop of symlinks. Point it at a real file.")
        target = tree._target(step)
        if target.is_absolute():
            here, target = ".", Path(os.path.relpath(target, tree.root))
        pending[:0] = target.parts
    return [*links, here]


def _unnamed_declarations(data: bytes, name: str, *, is_json: bool) -> Declarations:
    return declarations(data, name, is_json=is_json).named("")


def _in_order(names: Iterable[str], without: Collection[str]) -> Collection[str]:
    return {name: None for name in sorted(names) if name not in without} or ()


def names_in(folder: str) -> str:
    """The fact of what a folder holds. A path by itself is the fact of what is there, with a file's content."""
    return f"{folder}/"


@lru_cache(maxsize=4096)
def join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def parent(path: str) -> str:
    folder, slash, _ = path.rpartition("/")
    return folder.rstrip("/") or slash or "."


def relative_to(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def ancestors(folder: str) -> Iterator[str]:
    """`folder`, then each folder above it up to the top."""
    while folder not in (".", "/"):
        yield folder
        folder = parent(folder)
    yield "."


def is_outside(path: str) -> bool:
    return path == ".." or path.startswith(("../", "/"))
