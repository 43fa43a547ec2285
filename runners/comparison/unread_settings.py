"""A var or backend file is there for some root. If no plan is given a changed one, a pipeline names it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from posixpath import basename

from runners import hcl
from runners.comparison.affected import Reader
from runners.comparison.difference import Difference
from runners.proposals import Gap
from runners.source.layouts import is_sample
from runners.source.module_files import is_automatic_var_file
from runners.source.reads import Reads
from runners.source.skipped import is_skipped
from runners.source.state_places import PLACE
from runners.source.tree import ancestors, parent
from runners.spec import EnvironmentSpec

_SETTINGS = (".tfvars", ".tfvars.json", ".tfbackend")
_MAYBE_SETTINGS = (".backend", ".hcl", ".conf", ".config", ".cfg")


def unread_settings(difference: Difference, reader: Reader, environments: Iterable[EnvironmentSpec]) -> Iterator[Gap]:
    """`environments` are all that are planned, left out, or told of in another way."""
    files = {path for path in difference.changes if difference.spec.within in ancestors(path) and _is_in_use(path)}
    files = {path for path in files if path.endswith(_SETTINGS) or _is_for_a_backend(path, difference)}
    for environment in environments:
        if not files:
            return
        for found in reader.reads(environment):
            root = found.tree.resolve(environment.path)
            files = {path for path in files if not _is_loaded(path, root, found)}
    for path in sorted(files):
        message = (
            f"The head changes {path}, which no environment reads. If your pipeline does, add it to that "
            "environment's settings, or give `lockstep check` --env with --var-file or --backend-config."
        )
        yield Gap(path=path, message=message, is_a_root=False)


def _is_in_use(path: str) -> bool:
    return not (is_skipped(parent(path)) or "tests" in path.split("/") or is_sample(basename(path)))


def _is_for_a_backend(path: str, difference: Difference) -> bool:
    """Such as `backend.hcl`. Other programs' files have these endings too, so what it holds decides."""
    for tree in (difference.base.tree, difference.head.tree) if path.endswith(_MAYBE_SETTINGS) else ():
        with suppress(hcl.Unreadable):
            document = hcl.parse(tree.read(path), path)
            names = set() if document.blocks() else set(document.attributes)
            if "backend" in path.lower() and any(names.intersection(place) for place in PLACE.values()):
                return True
            if any(len(place) > 1 and names.issuperset(place) for place in PLACE.values()):
                return True
    return False


def _is_loaded(path: str, root: str, found: Reads) -> bool:
    """Lying in a module's folder is not enough."""
    if is_automatic_var_file(basename(path)) and parent(path) in (found.folders if found.of_unit else {root}):
        return True
    return path in found.paths or any(fnmatchcase(path, pattern) for pattern in found.patterns)
