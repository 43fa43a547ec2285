"""Whether a file of configuration has a local provisioner, or a data source that runs a program."""

import re
from contextlib import suppress

from runners.hcl import Unreadable
from runners.source.tree import Tree

_PROGRAM = re.compile(rb'local-exec|local_command|\bdata\s+"?external\b|"external"\s*:')


def names_a_program(tree: Tree, file: str) -> bool:
    with suppress(Unreadable):
        return tree.parsed(file, _names_a_program, file)
    return False


def _names_a_program(data: bytes, name: str, *, is_json: bool) -> bool:
    return bool(_PROGRAM.search(data))
