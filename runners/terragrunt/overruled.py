"""The settings that Terragrunt must not see: mock outputs above all. They are out of the checkout while it runs."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from runners import hcl
from runners.errors import RunnerError
from runners.host.scratch import remove
from runners.source.constraints import Dialect, InvalidConstraint, admits
from runners.source.module_files import is_configuration

CACHE = ".terragrunt-cache"
_MOCKS = "mock_outputs"  # and every setting whose name starts so
_CONSTRAINT = "terragrunt_version_constraint"
_DOWNLOAD_DIR = "download_dir"  # it may lead out of the checkout, where both sides would share it
_GET_ENV = re.compile(rb"get_env\(\s*\\?\"((?:TG|TERRAGRUNT)_\w+)")
_NO_TRACE = getattr(os, "O_NOATIME", 0)  # a read of an LFS pointer would count as the run's
_WORDS = tuple(word.encode() for word in (_MOCKS, _CONSTRAINT, _DOWNLOAD_DIR))


class Overruled:
    """An include can have any name, so this looks at every file."""

    def __init__(self, checkout: Path, unstated_version: str) -> None:
        """`unstated_version` is Terragrunt's, if that build does not know it."""
        self._checkout, self._version = checkout, unstated_version
        self._originals: dict[bytes, bytes] = {}  # by the content that took their place
        self._edited: set[Path] = set()
        self._seen: set[str] = set()
        self.has_mocks = self.has_hooks = False
        self.variables: set[str] = set()  # those that the files read, and that look like Terragrunt's own

    def take_out(self) -> None:
        """Call it again after anything that adds files."""
        for file in _files(self._checkout, clears_caches=True):
            self._seen.add(file)
            data = _candidate(file)
            self.has_hooks |= b"before_hook" in data or b"after_hook" in data
            self.variables.update(name.decode() for name in _GET_ENV.findall(data))
            if (edited := self._edit(data, file)) != data:
                self.has_mocks |= _MOCKS.encode() in data
                self._originals[edited] = data
                self._edited.add(Path(file))
                Path(file).write_bytes(edited)

    def put_back(self, copies: Path) -> None:
        """Also into the folder that Terragrunt copied files to, since a plan may read them."""
        for file in _files(self._checkout):
            if file not in self._seen and _has_mocks(_candidate(file), file):
                raise RunnerError(
                    f"{os.path.relpath(file, self._checkout)} was written while Terragrunt ran, and has mock outputs, "
                    "which Lockstep never plans with. Commit the file, or write it in a prepare command."
                )
        names = {path.name for path in self._edited}
        copied = (Path(file) for file in _files(copies) if file.rpartition("/")[2] in names)
        for path in {*self._edited, *copied}:
            if original := self._originals.get(_candidate(str(path))):
                path.write_bytes(original)

    def _edit(self, data: bytes, file: str) -> bytes:
        if not (file.endswith(".hcl.json") or any(word in data for word in _WORDS)):
            return data
        try:
            return self._edit_json(data) if file.endswith(".json") else self._edit_hcl(data, file)
        except (hcl.Unreadable, ValueError, RecursionError):
            # If Terragrunt can read it after all, it fails on the unknown name.
            is_its_own = file.endswith((".hcl", ".hcl.json"))
            return data.replace(_MOCKS.encode(), b"mocks_are_refused") if is_its_own else data

    def _edit_hcl(self, data: bytes, file: str) -> bytes:
        document = hcl.parse(data, "")
        settings = document.attributes if file.endswith(".hcl") else {}  # in a var file, these would be inputs
        unwanted = [*_mocks(document), *filter(None, [settings.get(_DOWNLOAD_DIR)])]
        edits = [(each.expression.parent or each.expression, "") for each in unwanted]
        if (constraint := settings.get(_CONSTRAINT)) and self._version:
            written = constraint.string.value if constraint.string else ""
            edits.append((constraint.expression, hcl.quoted(self._constraint(written))))
        for node, text in sorted(edits, key=lambda edit: -edit[0].start_byte):
            lines = b"\n" * data.count(b"\n", node.start_byte, node.end_byte)  # errors keep their line numbers
            data = data[: node.start_byte] + text.encode() + lines + data[node.end_byte :]
        return data

    def _edit_json(self, data: bytes) -> bytes:
        document, before = json.loads(data), json.loads(data)
        for body in document if isinstance(document, list) else [document]:
            if isinstance(body, dict) and body.keys() & {"dependency", "terraform", "include", _CONSTRAINT}:
                _drop_mocks(body.get("dependency"))
                body.pop(_DOWNLOAD_DIR, None)
                if _CONSTRAINT in body and self._version:
                    body[_CONSTRAINT] = self._constraint(str(body[_CONSTRAINT]))
        return data if document == before else json.dumps(document).encode()

    def _constraint(self, written: str) -> str:
        """One that 0.0.0, which such a build compares as, meets unless the real version is ruled out."""
        with suppress(InvalidConstraint):
            if written and not admits(written, self._version, Dialect.TERRAGRUNT):
                return f"{written}, != 0.0.0"
        return ">= 0.0.0"


def _mocks(body: hcl.Block) -> Iterator[hcl.Attribute]:
    for block in body.blocks():
        if block.type == "dependency":
            yield from (attribute for name, attribute in block.attributes.items() if name.startswith(_MOCKS))
        yield from _mocks(block)  # a stack may hold blocks for its units


def _drop_mocks(value: Any) -> None:
    if isinstance(value, dict):
        for name in [name for name in value if name.startswith(_MOCKS)]:
            del value[name]
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _drop_mocks(inner)


def _has_mocks(data: bytes, file: str) -> bool:
    return _MOCKS.encode() in data and b"dependency" in data and not file.endswith((".log", ".md"))


def _candidate(file: str) -> bytes:
    """The content of a plain file that Terragrunt could take for its configuration."""
    path = Path(file)
    if is_configuration(path.name) or path.is_symlink() or not path.is_file():
        return b""
    is_too_large = path.stat().st_size > hcl.MAX_BYTES and not file.endswith((".hcl", ".hcl.json"))
    if is_too_large:
        return b""
    with os.fdopen(os.open(file, os.O_RDONLY | _NO_TRACE), "rb") as opened:
        return opened.read()


def _files(top: Path, *, clears_caches: bool = False) -> Iterator[str]:
    """Unlike `os.walk`, it follows no link, since one may be a placeholder."""
    pending = [str(top)]
    while pending:
        entries = []
        with suppress(OSError), os.scandir(pending.pop()) as found:
            entries = list(found)
        for entry in entries:
            if entry.name == CACHE:
                if clears_caches:  # Terragrunt would trust a committed one
                    remove(Path(entry.path))
            elif entry.is_file(follow_symlinks=False):
                yield entry.path
            elif entry.is_dir(follow_symlinks=False) and entry.name not in (".git", ".terraform"):
                pending.append(entry.path)
