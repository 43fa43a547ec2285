"""Links that stand for what a partial checkout leaves out, and that show whether anything looked for it.

The kernel updates a symlink's access time when a path leads through it, and a folder's when it is listed. While neither
has moved, no process can have missed a file. Only `lstat` of a placeholder itself leaves no trace.
"""

import os
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from stat import S_ISLNK
from tempfile import TemporaryDirectory
from typing import Self

MOST = 30_000  # on one side. They are all one inode, to which ext4 allows 65,000 links
_MOST_LINKS = 40  # in one path, as in Linux
_NAME = ".placeholder"
_NOWHERE = "/dev/null/left-out"


class Placeholders:
    """For the checkouts in one scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self._link = scratch / _NAME
        self._count = 1
        self._folders: list[int] = []  # held open, since a checkout is moved about
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._link.symlink_to(_NOWHERE)
        clear_access_time(self._link)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def put(self, folder: Path, names: Collection[str]) -> None:
        """Call it once the folder's other entries are written."""
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        self._stack.callback(os.close, descriptor)
        link = bytes(self._link)
        for name in names:
            os.link(link, name, dst_dir_fd=descriptor, follow_symlinks=False)
            self._count += 1
        clear_access_time(folder)
        self._folders.append(descriptor)

    def put_one(self, path: Path) -> None:
        """Its folder may be listed."""
        os.link(self._link, path, follow_symlinks=False)
        self._count += 1

    def were_touched(self) -> bool:
        """Whether one was followed, read, removed or replaced, or a folder that holds any was listed."""
        link = self._link.lstat()
        return bool(link.st_atime_ns) or link.st_nlink != self._count or any(map(_was_listed, self._folders))


def work_in(scratch: Path) -> bool:
    """False on a file system that keeps no access times, such as one mounted with `noatime`."""
    with suppress(OSError), TemporaryDirectory(dir=scratch) as trial, Placeholders(Path(trial)) as placeholders:
        (folder := Path(trial, "folder")).mkdir()
        placeholders.put(folder, ["name"])
        if placeholders.were_touched():
            return False
        list(folder.iterdir())
        with suppress(NotADirectoryError):
            (folder / "name").stat()
        return bool(folder.stat().st_atime_ns and Path(trial, _NAME).lstat().st_atime_ns)
    return False


def placeholder_inode(checkout: Path) -> int | None:
    """Its first link lies beside the checkout, where no command can remove it to reuse the number."""
    with suppress(FileNotFoundError):
        return checkout.with_name(_NAME).lstat().st_ino
    return None


def leads_to_placeholder(link: Path, inode: int) -> bool:
    """Follows the link step by step, and leaves the placeholder untouched."""
    here, pending, followed = link.parent, [link.name], 0
    with suppress(OSError):
        while pending and followed <= _MOST_LINKS:
            step = here / pending.pop(0)
            status = step.lstat()
            if not S_ISLNK(status.st_mode):
                here = step
            elif status.st_ino == inode and status.st_dev == link.lstat().st_dev:
                return True
            else:
                pending[:0], followed = step.readlink().parts, followed + 1
    return False


def _was_listed(folder: int) -> bool:
    return bool(os.fstat(folder).st_atime_ns)


def clear_access_time(path: Path) -> None:
    os.utime(path, ns=(0, path.lstat().st_mtime_ns), follow_symlinks=False)
