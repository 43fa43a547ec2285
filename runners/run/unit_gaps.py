"""Where a unit's apply may differ from its plans, by what its own files say."""

from collections.abc import Collection, Iterator, Mapping

from runners.names import LOCK_FILE
from runners.result import Hazard
from runners.run.untested import blocking
from runners.source.terragrunt.apply_only import other_values
from runners.source.terragrunt.loading import load_unit
from runners.source.terragrunt.mocks import mocks_in_use
from runners.source.terragrunt.unit import Unit
from runners.source.tree import Tree, join
from runners.words import listed

Outputs = Mapping[str, Collection[str]]  # the names of those that were read, by their unit


def hazards(tree: Tree, unit: Unit, outputs: Outputs) -> Iterator[Hazard]:
    if settings := sorted(set(other_values(unit))):
        message = (
            f"An apply may get other values than these plans did, through {listed(settings, 10)}. "
            "Give `plan` the same, or have this waived if it changes no value or file."
        )
        yield blocking(message, "apply", settings)
    if labels := sorted(set(mocks_in_use(tree, unit, outputs))):
        message = (
            f"An apply would take mock outputs of the dependency {listed(labels, 10)}. These plans were made without "
            "them, and the unit does not fail when they are missing. Write those values as inputs, or delete the mocks."
        )
        yield blocking(message, "mocks", labels)


def notes(tree: Tree, outputs: Outputs, changed: Collection[str], subject: str) -> Iterator[str]:
    if upgraded := sorted(path for path in outputs if _is_edited(load_unit(tree, path), changed)):
        yield (
            f"The {subject} also edits the dependency {listed(upgraded, 10)}, and these plans used the outputs that "
            f"are stored today. An output that the {subject} changes there is not tested by them."
        )


def _is_edited(unit: Unit, changed: Collection[str]) -> bool:
    files = {*unit.configuration, *unit.paths_read, join(unit.path, LOCK_FILE)}
    folders = tuple(f"{folder}/" for folder in (unit.folder, *(each.folder for each in unit.local_modules)) if folder)
    return any(name in files or name.startswith(folders) for name in changed)
