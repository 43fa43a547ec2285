"""The files that source reads or names, and digests of their content."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from runners.verdict.configuration import CannotProve, Tree
from runners.verdict.patterns import ANCHOR, ANYTHING

MAX_FILES = 20_000  # under one folder that a path points into
_LARGEST_SCRIPT = 256 * 1024
_WORD = re.compile(r"[^\s\"'`;|&=<>(),:@{}]+")
_ENGINE_FOLDERS = (".git", ".terraform")
_NOT_RUN = re.compile(r"(^|/)\.|\.(tf|tofu)(\.json)?$|\.(md|tfstate|tfstate\.backup|tftest\.hcl)$|^LICENSE")


class Files:
    """A file outside the checkout and its modules is the machine's. No upgrade changes it, so it is never opened."""

    def __init__(self, tree: Tree) -> None:
        self._root = tree.root.resolve()
        self._areas = {tree.checkout.resolve(), *(_package(folder.resolve()) for folder in tree.modules.values())}
        self._listings: dict[Path, list[str]] = {}
        self._digests: dict[Path, str] = {}
        self._calls: dict[Path, list[tuple[str, Path]]] = {}

    def read(self, pattern: str) -> dict[str, Path]:
        """The files that a function such as `file` may read, by the part of their name that the pattern leaves open."""
        pattern = pattern.replace(ANCHOR, "")
        if ANYTHING not in pattern:
            return {"": self._root / pattern}
        fixed, _, _ = pattern.partition(ANYTHING)
        if not fixed or ".." in pattern[len(fixed) :].split("/"):
            raise CannotProve("it reads a file whose path is worked out during the plan")
        cut = fixed.rfind("/") + 1
        folder = self._root / pattern[:cut]
        # A path may spell a folder as "a/./b" or "a//b", and `**/` may stand for no folder at all.
        parts = re.split(rf"(?:\.?/)*(?:{ANYTHING}(?:\.?/)*)+", pattern[cut:])
        matcher = re.compile(".*".join(re.escape(re.sub(r"/(\.?/)+", "/", part)) for part in parts), re.DOTALL)
        return {name: folder / name for name in self._listing(folder) if matcher.fullmatch(name)}

    def named(self, text: str, module: Path, *, whole_module: bool) -> Iterator[tuple[str, Path]]:
        """The files that a string such as a command mentions, and those that they mention in turn."""
        for word in _WORD.findall(text):
            if word.startswith(ANCHOR):
                found = self._anchored(word, () if whole_module else (module.resolve(), self._root))
            else:
                found = self._mentioned(word, (self._root, module))
            seen = set()
            while found:
                name, file = found.pop(0)
                if (real := Path(os.path.realpath(file))) not in seen:
                    seen.add(real)
                    yield name, file
                    if real not in self._calls:
                        self._calls[real] = self._called_by(real)
                    found += self._calls[real]

    def content(self, file: Path) -> bytes:
        return file.read_bytes() if self._is_ours(file) and _is_file(file) else b""

    def digest(self, file: Path) -> str:
        if file not in self._digests:
            if not self._is_ours(file):
                self._digests[file] = f"outside {file.readlink()}" if os.path.islink(file) else "outside"  # noqa: PTH114
            elif not _is_file(file):
                self._digests[file] = "absent"
            else:
                with file.open("rb") as stream:
                    self._digests[file] = hashlib.file_digest(stream, "sha256").hexdigest()
        return self._digests[file]

    def _anchored(self, word: str, skipped: tuple[Path, ...]) -> list[tuple[str, Path]]:
        word = word.replace("*", ANYTHING)
        path = self._root / word.replace(ANCHOR, "").partition(ANYTHING)[0]
        if ANYTHING not in word:
            if not os.path.isdir(path):  # noqa: PTH112
                return [(path.name, path)]
            if path.resolve() in skipped:
                return []
            word += f"/{ANYTHING}"
        return [(name, file) for name, file in self.read(word).items() if not _NOT_RUN.search(name)]

    def _mentioned(self, word: str, folders: tuple[Path, ...]) -> list[tuple[str, Path]]:
        if ANYTHING in word or ANCHOR in word or not re.search(r"[./]", word) or _NOT_RUN.search(Path(word).name):
            return []
        files = dict.fromkeys(folder / word for folder in folders)
        return [(file.name, file) for file in files if _is_file(file) and self._is_ours(file)]

    def _called_by(self, script: Path) -> list[tuple[str, Path]]:
        if not (self._is_ours(script) and _is_file(script)) or script.stat().st_size > _LARGEST_SCRIPT:
            return []
        words = dict.fromkeys(_WORD.findall(script.read_text(errors="replace")))
        # `$DIR/lib.sh` and `$(dirname $0)/lib.sh` are taken to be beside the script.
        relative = (re.sub(r"^(\$\w+)?/", "", word) for word in words)
        return [found for word in relative for found in self._mentioned(word, (script.parent,))]

    def _listing(self, folder: Path) -> list[str]:
        if folder not in self._listings:
            names: list[str] = []
            visited = 0
            for parent, folders, files in os.walk(folder, followlinks=True) if self._is_ours(folder) else ():
                folders[:] = [f for f in folders if f not in _ENGINE_FOLDERS and self._is_ours(Path(parent, f))]
                names += (os.path.relpath(Path(parent, file), folder) for file in files)
                if (visited := visited + 1) + len(names) > MAX_FILES:
                    raise CannotProve(f"it may read any of more than {MAX_FILES:,} files")
            self._listings[folder] = sorted(names)
        return self._listings[folder]

    def _is_ours(self, file: Path) -> bool:
        real = Path(os.path.realpath(file))
        return any(real.is_relative_to(area) for area in self._areas)


def _is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, this takes a word that is too long to be a name."""
    return os.path.isfile(path)  # noqa: PTH113


def _package(module: Path) -> Path:
    """A module in a subfolder of a download can read the rest of that download."""
    return next((folder for folder in module.parents if (folder / "modules.json").exists()), module)
