"""Shows whether a run looked at a submodule or an LFS pointer that was not fetched, as a remote module may."""

import os
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from pathlib import Path

from runners.host.placeholders import Placeholders, clear_access_time


class Watch:
    """For the checkouts in one scratch folder, on a file system where placeholders work."""

    def __init__(self, placeholders: Placeholders, stack: ExitStack) -> None:
        self._placeholders, self._stack = placeholders, stack
        self._submodules: set[str] = set()
        self._pointers: list[tuple[int, Collection[str]]] = []  # by an open folder, since a checkout is moved about

    def add(self, checkout: Path, submodules: Iterable[str], pointers: Collection[str]) -> None:
        for path in submodules:
            (checkout / path).parent.mkdir(parents=True, exist_ok=True)
            self._placeholders.put_one(checkout / path)
            self._submodules.add(path)
        for path in pointers:
            clear_access_time(checkout / path)
        descriptor = os.open(checkout, os.O_RDONLY | os.O_DIRECTORY)
        self._stack.callback(os.close, descriptor)
        self._pointers.append((descriptor, pointers))

    def touched(self) -> set[str]:
        """The placeholders are one inode, so a touch of any counts for every submodule."""
        read = {path for folder, paths in self._pointers for path in paths if _was_read(path, folder)}
        return read | self._submodules if self._placeholders.were_touched() else read


def _was_read(path: str, folder: int) -> bool:
    try:
        return bool(os.stat(path, dir_fd=folder, follow_symlinks=False).st_atime_ns)
    except OSError:  # it may have been moved, and read elsewhere
        return True
