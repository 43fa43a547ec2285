"""Read a mirror's objects through a single git process."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, cast

from runners.errors import Cancelled, RunnerError
from runners.git.access import git_environment
from runners.git.mirrors import in_mirror
from runners.host import Host
from runners.host.ambient import ambient_variables
from runners.host.process import process_group

FOLDER, LINK, SUBMODULE = "040000", "120000", "160000"
Entry = tuple[str, bytes]  # a mode as git lists it, and an object's id

_ENTRY = re.compile(rb"([0-7]+) ([^\0]*)\0(.{20})", re.DOTALL)
_MODES = {b"100644": "100644", b"100755": "100755", b"40000": FOLDER, b"120000": LINK, b"160000": SUBMODULE}
_CHUNK = 1 << 20
_BATCH = 96  # requests; they fit the smallest pipe, so writing them never waits for answers to be read
_MOST_NEIGHBOURS = 32


class Names(NamedTuple):
    by_folder: dict[str, list[str]]  # the files of each folder that has any
    submodules: list[str]
    links: dict[str, bytes]  # the blob of each symlink


_LISTED: dict[str, Names] = {}  # by commit. A process makes many runs of one revision
_MOST_LISTED = 3


class Objects:
    def __init__(self, mirror: Path, process: "subprocess.Popen[bytes]", host: Host) -> None:
        assert process.stdin
        assert process.stdout
        self.mirror, self.host = mirror, host
        self._requests, self._answers = process.stdin.fileno(), process.stdout
        self._folders: dict[bytes, dict[str, Entry]] = {}
        self._names: dict[str, Names] = {}
        self._recent: dict[bytes, bytes] = {}

    def top_of(self, commit: str) -> bytes:
        return bytes.fromhex(self.read(bytes.fromhex(commit), 45).removeprefix(b"tree ").decode())

    def entries(self, folder_id: bytes) -> dict[str, Entry]:
        if folder_id not in self._folders:
            self._folders[folder_id] = _entries(self.read(folder_id))
        return self._folders[folder_id]

    def load_folders(self, top_id: bytes) -> None:
        """All from there down. On a busy host, each exchange with git waits for its turn."""
        level = [top_id]
        while level:
            unread = [each for each in level if each not in self._folders]
            self._folders.update(zip(unread, map(_entries, self._read_all(unread, sys.maxsize)), strict=True))
            inner = (entry for each in level for entry in self._folders[each].values())
            level = list({folder_id: None for mode, folder_id in inner if mode == FOLDER})

    def read_with(self, object_id: bytes, neighbours: Iterable[bytes], most: int) -> bytes:
        """Reads the neighbours in the same exchange, since they will be asked for next."""
        if object_id not in self._recent:
            wanted = list({object_id, *islice(neighbours, _MOST_NEIGHBOURS)})
            self._recent = dict(zip(wanted, self._read_all(wanted, most), strict=True))
        return self._recent[object_id]

    def names(self, commit: str) -> Names:
        """One listing of a commit is far cheaper than a walk through its folders."""
        if commit not in self._names:
            self._names[commit] = _LISTED.get(commit) or _names(self.mirror, commit, self.host)
            _LISTED[commit] = self._names[commit]
            for oldest in list(_LISTED)[:-_MOST_LISTED]:
                _LISTED.pop(oldest, None)
        return self._names[commit]

    def read(self, object_id: bytes, most: int = sys.maxsize) -> bytes:
        (content,) = self._read_all([object_id], most)
        return content

    def _read_all(self, ids: Sequence[bytes], most: int) -> list[bytes]:
        contents = []
        for start in range(0, len(ids), _BATCH):
            if self.host.cancel.is_set():
                raise Cancelled
            batch = ids[start : start + _BATCH]
            with suppress(OSError):  # git has ended, and gives no answer
                os.write(self._requests, "".join(f"{each.hex()}\n" for each in batch).encode())
            contents += [self._answer(most) for _ in batch]
        if None in contents:
            raise self._damaged(ids[contents.index(None)])
        return cast("list[bytes]", contents)

    def _answer(self, most: int) -> bytes | None:
        header = self._answers.readline().split()
        if len(header) != 3:
            return None
        content = self._answers.read(min(int(header[2]), most))
        unread = int(header[2]) + 1 - len(content)
        while unread:
            if not (chunk := self._answers.read(min(unread, _CHUNK))):
                return None
            unread -= len(chunk)
        return content

    def _damaged(self, object_id: bytes) -> RunnerError:
        return RunnerError(f"Git cannot read the object {object_id.hex()}. Remove {self.mirror}, and try again.")


@contextmanager
def objects_of(mirror: Path, host: Host) -> Iterator[Objects]:
    with ExitStack() as stack:
        env = stack.enter_context(git_environment(ambient_variables(), None, host)) | {"GIT_DIR": str(mirror)}
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        try:
            process = stack.enter_context(process_group(["git", "cat-file", "--batch"], cwd=mirror, env=env, **streams))
        except OSError as error:
            raise RunnerError(f"Cannot run git: {error}. Install git and put it on PATH.") from error
        assert process.stdin
        stack.callback(process.stdin.close)
        yield Objects(mirror, process, host)


def _names(mirror: Path, commit: str, host: Host) -> Names:
    by_folder, submodules, links = defaultdict(list), [], {}
    for row in os.fsdecode(in_mirror(mirror, "ls-tree", "-r", "-z", commit, host=host)).split("\0")[:-1]:
        facts, _, path = row.partition("\t")
        if not facts.startswith("100"):
            if facts.startswith(SUBMODULE):
                submodules.append(path)
                continue
            links[path] = bytes.fromhex(facts[-40:])
        folder, _, name = path.rpartition("/")
        by_folder[folder or "."].append(sys.intern(name))
    return Names(dict(by_folder), submodules, links)


def _entries(data: bytes) -> dict[str, Entry]:
    found = _ENTRY.findall(data)
    entries = {_name(name): (_MODES.get(mode) or _mode(mode), inner) for mode, name, inner in found}
    if len(entries) < len(found):
        raise RunnerError("The commit holds a folder with one name twice. Find it with `git fsck`.")
    return entries


@lru_cache(maxsize=1024)
def _name(raw: bytes) -> str:
    if raw.lower() in (b"", b".", b"..", b".git") or b"/" in raw:
        raise RunnerError(f"The commit holds a file named {os.fsdecode(raw)!r}, which git cannot check out. Remove it.")
    return sys.intern(os.fsdecode(raw))


def _mode(raw: bytes) -> str:
    """Old tools wrote modes such as 100664, which git reads as the nearest that it has."""
    number = int(raw, 8)
    kind = f"{number & 0o170000:06o}"
    if kind in (FOLDER, LINK):
        return kind
    return ("100755" if number & 0o100 else "100644") if kind == "100000" else SUBMODULE
