"""The text that a unit's setting comes from. It stands in for a value that only a run can tell."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from runners import hcl
from runners.source.terragrunt.apply_only import ASKS_FOR_THE_COMMAND
from runners.source.terragrunt.unit import Unit
from runners.source.tree import Tree

_USED_NAME = re.compile(r'(?:\.|\[")([A-Za-z_][\w-]*)|\b(values)\b')


def source_of(setting: str, unit: Unit, tree: Tree) -> list[str]:
    """Names are followed through all of the unit's files, without asking which file's is meant."""
    written, names = _written(unit, tree, setting), [setting]
    for name in names:
        used = {dotted or bare for text in written[name] for dotted, bare in _USED_NAME.findall(text)}
        names += sorted(used.difference(names))
    return [text for name in names for text in written[name]]


def commands_by_command(unit: Unit, tree: Tree) -> list[str]:
    """Where its files ask which command runs, all that calls `run_cmd`. An apply may run one that no plan does."""
    texts = [text for each in _written(unit, tree, "locals").values() for text in each]
    if not any(call in text for call in ASKS_FOR_THE_COMMAND for text in texts):
        return []
    return sorted(text for text in texts if any(call in text for call in ("run_cmd", *ASKS_FOR_THE_COMMAND)))


def _written(unit: Unit, tree: Tree, setting: str) -> dict[str, list[str]]:
    written = defaultdict(list)
    for file in unit.configuration:
        with suppress(hcl.Unreadable):  # a catalog's file is held by its release
            for name, text in _named_parts(tree.read(file), file, setting):
                written[name].append(" ".join(text.split()))
    return written


def _named_parts(data: bytes, file: str, setting: str) -> Iterator[tuple[str, str]]:
    if file.endswith(".json"):
        yield setting, data.decode(errors="replace")
        return
    document = hcl.parse(data, file)
    yield from ((name, attribute.text) for name, attribute in document.attributes.items())
    for block in document.blocks():
        if block.type == "locals":
            yield from ((name, attribute.text) for name, attribute in block.attributes.items())
        elif block.type == "terraform":
            yield from ((f"terraform.{name}", attribute.text) for name, attribute in block.attributes.items())
            yield from ((f"terraform.{inner.type}", document.source.text(inner.node)) for inner in block.blocks())
        elif block.type in ("unit", "stack"):
            yield from ((name, attribute.text) for name, attribute in block.attributes.items() if name == "values")
        else:
            yield from ((name, document.source.text(block.node)) for name in (block.type, *block.labels))
