"""The words by which source and scripts name files. Where a path starts is seldom known, so only names are matched."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import PurePosixPath

from runners.hcl import Unreadable
from runners.source.memory import per_tree
from runners.source.tree import Tree, join
from runners.verdict.reach.harmless import DOCUMENTATION_FOLDERS, EDITORS_FOLDERS

NAME = re.compile(r"[\w.*$-]+")
_LARGEST_SCRIPT = 256 * 1024
_COMMENT = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)
_URL = re.compile(rb"https?://\S*")
_SCRIPTS = ("", ".sh", ".bash", ".ps1", ".py", ".rb", ".pl", ".js", ".mk")


def is_named(file: str, names: Set[str]) -> bool:
    """A file that would be left out counts after all where source or a script names it, its type or its folder."""
    path = PurePosixPath(file)
    folders = set(path.parts[:1]).intersection([*DOCUMENTATION_FOLDERS, *EDITORS_FOLDERS])
    endings = [path.suffix, f"*{path.suffix}"] if path.suffix else []
    return not names.isdisjoint([path.name, *endings, *folders])


def words_in(script: bytes) -> list[str]:
    if len(script) > _LARGEST_SCRIPT:
        return []
    words = NAME.findall(_COMMENT.sub("", script.decode(errors="replace")))
    return ["*" + posixpath.splitext(word)[1] if word.startswith("$") else word for word in words]


def words_of(repository: Tree, file: str) -> frozenset[str]:
    with suppress(Unreadable):
        return repository.parsed(file, _words_outside_urls, file)
    return frozenset()


def with_scripts(repository: Tree, names: Iterable[str]) -> set[str]:
    """The names, and the words of each script that they lead to, through any number of other scripts."""
    scripts, found = _scripts_by_name(repository), set(names)
    pending = list(found)
    for name in pending:
        for script in scripts.get(name, ()):
            pending += (fresh := words_of(repository, script) - found)
            found |= fresh
    return found


def spellings(file: str) -> set[str]:
    """The words that run or import it."""
    path = PurePosixPath(file)
    if path.name.lower().endswith("makefile"):
        return {path.name, "make"}
    return {path.name, path.stem} if path.suffix in _SCRIPTS else {path.name}


@per_tree
def _scripts_by_name(repository: Tree) -> dict[str, list[str]]:
    scripts = defaultdict(list)
    for folder in repository.folders():
        for name in repository.listing(folder).files:
            if posixpath.splitext(name)[1] in _SCRIPTS and not name.isupper():  # LICENSE and its kin are prose
                for word in spellings(name):
                    scripts[word].append(join(folder, name))
    return scripts


def _words_outside_urls(data: bytes, name: str, *, is_json: bool) -> frozenset[str]:
    return frozenset(words_in(_URL.sub(b"", data)))
