"""A head's changes to the engine or Terragrunt that its plans do not hold."""

from collections.abc import Iterator, Sequence

from runners.source.engine_entries import VersionEntry
from runners.source.pins import RootPins
from runners.spec import TERRAGRUNT, Tool


def unplanned_tools(before: RootPins, after: RootPins) -> Iterator[str]:
    """Both sides are planned with one release of a tool, unless the head names another."""
    has_moved = _named(before.engine_entries) != _named(after.engine_entries) or _engine(before) != _engine(after)
    if after.engine:
        yield from _others(before.engine_entries, after.engine_entries, after.engine, after.engine_place)
    elif before.engine or has_moved:
        yield _unnamed("engine", ".terraform-version")
    old, new = before.terragrunt, after.terragrunt
    if not (old and new):
        return
    if new.version:
        yield from _others(old.entries, new.entries, Tool(TERRAGRUNT, new.version), new.place)
    elif old.version or _named(old.entries) != _named(new.entries):
        yield _unnamed("Terragrunt", ".terragrunt-version")


def _others(old: Sequence[VersionEntry], new: Sequence[VersionEntry], tool: Tool, place: str) -> Iterator[str]:
    """A person who names the tool in use settles what the base's files say, and not what the head's do."""
    earlier = {(entry.file, entry.engine, entry.version.value) for entry in old}
    for entry in new:
        is_new = (entry.file, entry.engine, entry.version.value) not in earlier
        if is_new and entry.place != place and not (entry.candidates and entry.admits(tool)):
            yield (
                f"The head has {entry.place} ask for {entry.version.value}, while {place} names {tool.version}. "
                "So these plans may not be your pipeline's. Make them agree."
            )


def _unnamed(tool: str, file: str) -> str:
    return (
        f"The head changes which {tool} the files ask for, and names no exact release, so these plans may not be "
        f"your pipeline's. Name one in a file such as {file}."
    )


def _named(entries: Sequence[VersionEntry]) -> list[tuple[str, str]]:
    return [(entry.engine, entry.version.value) for entry in entries]


def _engine(pins: RootPins) -> str:
    return pins.engine_name or "terraform"
