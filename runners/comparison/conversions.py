"""What git converts as it checks files out. A pipeline's checkout does that, and Lockstep's does not."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from posixpath import basename

from runners.comparison.affected import Reader
from runners.comparison.difference import Difference
from runners.hcl import Unreadable
from runners.proposals import Gap
from runners.source.tree import Tree, ancestors, parent

_CONVERTS = re.compile(r"eol=crlf|ident|working-tree-encoding=.*|filter=(?!lfs$).*")


def conversions(difference: Difference, reader: Reader) -> Iterator[Gap]:
    for path in (path for path in difference.changes if basename(path) == ".gitattributes"):
        rules = _rules(difference.base.tree, path) ^ _rules(difference.head.tree, path)
        reads = (found for each in difference.spec.environments for found in reader.reads(each))
        files = (file for found in reads for file in found.files if parent(path) in ancestors(file))
        matched = (file for file in files if any(fnmatchcase(basename(file), name) for name, _ in rules))
        if rules and (file := next(matched, "")):
            message = (
                f"The head's {path} may change the bytes that git checks out for {file}. "
                "Lockstep plans files as they are stored, so read your pipeline's plan yourself."
            )
            yield Gap(path=path, message=message, is_a_root=False)


def _rules(tree: Tree, path: str) -> set[tuple[str, str]]:
    """Each conversion, with the last step of its pattern."""
    with suppress(Unreadable):  # this side lacks it
        rows = (line.split() for line in tree.read(path).decode(errors="replace").splitlines())
        return {(basename(row[0]), word) for row in rows for word in row[1:] if _CONVERTS.fullmatch(word)}
    return set()
