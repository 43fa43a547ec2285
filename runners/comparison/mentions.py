"""What an environment's own files name, which decides whether it reads documentation and housekeeping."""

import re
from collections.abc import Iterator, Set
from contextlib import suppress
from functools import cached_property
from posixpath import basename

from runners.comparison.asides import is_aside
from runners.hcl import Unreadable
from runners.names import LOCK_FILE
from runners.source.module_files import is_configuration
from runners.source.paths import written_names
from runners.source.programs import names_a_program
from runners.source.reads import Reads
from runners.source.tree import ancestors
from runners.verdict.reach import harmless
from runners.verdict.reach.names import is_named, with_scripts, words_of

_DATA = (".yaml", ".yml", ".json", ".toml")  # a remote module may take a path from these
# A module's folder that is not the start of a longer path, as in `source_dir = path.module`.
_WHOLE_FOLDER = re.compile(
    rb'(?:path\.(?:module|root|cwd)|get_\w+_(?:dir|root)\(\))(?!\s*\}/[^"\s])|[=:(\[]\s*"\./?"(?!\s*,)|/\.\./?"'
    rb'|[=:]\s*"\./?"'
)


class Mentions:
    """What the files of one side of an environment name."""

    def __init__(self, found: Reads, *, is_open: bool) -> None:
        """`is_open` says that it computes a path or runs a program, so that any word may be a path."""
        self._found, self._tree, self._is_open = found, found.tree, is_open

    def names(self, path: str) -> bool:
        if harmless.is_housekeeping(path):  # its type is that of much else
            return basename(path) in self._words or path.partition("/")[0] in self._words
        if harmless.is_terraforms_own(path):
            return ".tfvars" in path and basename(path) in self._words
        return is_named(path, self._words)

    def uses(self, path: str) -> bool:
        """Whether a file that lies in one of its modules' folders is read there."""
        found = self._found
        is_led_to = not found.paths.isdisjoint(ancestors(path)) or found.matches(path)
        return is_led_to or self._passes_a_folder or self.names(path)

    @cached_property
    def _words(self) -> set[str]:
        tree, words = self._tree, set[str]().union(*map(self._strings_in, self._configuration))
        others = set(self._own_files()).difference(self._configuration)
        others = {file for file in others if (self._is_open or file.endswith(_DATA)) and not is_aside(tree, file)}
        words.update(*(words_of(tree, file) for file in others))
        if not self._is_open:
            return words
        # Elsewhere than in a command, a word such as `make` is only English.
        commands = (file for file in self._configuration if file.endswith(".hcl") or names_a_program(tree, file))
        return words | with_scripts(
            tree, {word for word in words if "." in word}.union(*map(self._strings_in, commands))
        )

    def _strings_in(self, file: str) -> Set[str]:
        with suppress(Unreadable):
            return self._tree.parsed(file, _written_names, file)
        return words_of(self._tree, file)

    @cached_property
    def _passes_a_folder(self) -> bool:
        for file in self._configuration:
            with suppress(Unreadable):
                if self._tree.parsed(file, _has_a_whole_folder, file):
                    return True
        return False

    @cached_property
    def _configuration(self) -> list[str]:
        endings = (".hcl", ".hcl.json", ".tfvars", ".tfvars.json")
        return [file for file in self._own_files() if is_configuration(basename(file)) or file.endswith(endings)]

    def _own_files(self) -> Iterator[str]:
        return (file for file in self._found.files if file not in self._found.indirect and basename(file) != LOCK_FILE)


def _written_names(data: bytes, name: str, *, is_json: bool) -> set[str]:
    return written_names(data, name)


def _has_a_whole_folder(data: bytes, name: str, *, is_json: bool) -> bool:
    return bool(_WHOLE_FOLDER.search(data))
