"""Modules that a repository takes from itself, by its git address."""

from collections.abc import Iterator

from runners.comparison.affected import Reader
from runners.comparison.difference import Difference
from runners.comparison.moves import pins_of
from runners.proposals import Gap
from runners.source.refs import is_floating
from runners.spec import DEFAULT_ENGINE, EnvironmentSpec


def followed_branches(difference: Difference, reader: Reader) -> Iterator[Gap]:
    """Both sides fetch such a module as the branch has it now, so no plan holds what the merge does to it."""
    is_changed: dict[str, bool] = {}
    for environment in difference.spec.environments:
        pins = pins_of(difference.head.tree, environment, difference.fetch_for_head)
        for pin in pins.pins if pins else ():
            if not (pin.module and difference.is_own(pin.module) and is_floating(pin.module.ref)):
                continue
            folder = pin.module.subfolder or "."
            if folder not in is_changed:
                as_root = EnvironmentSpec(name=folder, path=folder, engine=DEFAULT_ENGINE)
                is_changed[folder] = reader.changes_what_it_names(as_root)
            if is_changed[folder]:
                message = (
                    f"{pin.file}:{pin.line} takes {folder} from this repository's {pin.module.ref or 'default'} "
                    "branch, and the head changes it. No plan has that change before the merge. Call the module by "
                    "its path, or pin it to a tag."
                )
                yield Gap(path=environment.path, message=message)
