"""The worker is not behind the wall. So it must follow no link that a command has left, and wait on no pipe."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runners.errors import RunnerError
from runners.host.placeholders import leads_to_placeholder, placeholder_inode
from runners.host.scratch import remove
from runners.host.wall import real
from runners.host.wall.listings import Listings
from runners.host.wall.view import View

# Engines link to providers and to modules on this host. The worker never writes through such a link.
_INSTALLED = re.compile(r"/\.terraform/(modules/.+|providers(/[^/]+){5})$")


@contextmanager
def no_new_way_out(folder: Path, view: View, listings: Listings) -> Iterator[None]:
    """Fails if the block makes or changes a way out of the folder, and then empties it, so that nothing is followed."""
    known = _ways_out(folder, listings)
    try:
        yield
    finally:
        try:
            _refuse(_ways_out(folder, listings) - known, folder, view)
        except (RunnerError, OSError):
            remove(folder)
            folder.mkdir()
            raise


def _refuse(made: set[tuple[Path, Path]], folder: Path, view: View) -> None:
    for path, target in sorted(made):
        if not _is_installed(path, target, view):
            raise RunnerError(
                f"The run left {path.relative_to(folder)}, which leads out of its checkout or is no plain file. "
                "Remove it from the module, or change the program that makes it."
            )


def _ways_out(folder: Path, listings: Listings) -> set[tuple[Path, Path]]:
    """Each pipe, socket and link that leads out, with its target."""
    paths = listings.odd_entries(folder)
    if paths and (inode := placeholder_inode(folder)):  # such as another root's link into an unfetched submodule
        paths = [path for path in paths if not leads_to_placeholder(path, inode)]
    odd = ((path, real(path)) for path in paths)
    return {(path, target) for path, target in odd if not (path.is_symlink() and target.is_relative_to(folder))}


def _is_installed(path: Path, target: Path, view: View) -> bool:
    is_plain = target.is_dir() or target.is_file() or not target.exists()
    return bool(_INSTALLED.search(str(path))) and is_plain and view.shows(target)
