"""All that code can get at from one block: the packages and the data sources that any chain of references leads to.

A package is one download of a module. The repository is one too, and its changed files are known from the patch.
A root that was itself fetched or copied has a package of its own.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path

from runners.plans.addresses import BlockAddress
from runners.verdict.reach.configuration import CannotProve, ModulePath
from runners.verdict.reach.file_reach import DOWNLOADS
from runners.verdict.reach.files import printable
from runners.verdict.reach.graph import Reach
from runners.verdict.reach.harmless import is_notice, is_terraforms_own
from runners.verdict.reach.names import NAME, is_named, words_in
from runners.verdict.reach.parts import Kind, Part

_ROOTS_OWN = "."  # no download has this name


@dataclass
class Surroundings:
    packages: dict[str, dict[str, str]] = field(default_factory=dict)  # by name, the digests of the files that count
    data: dict[BlockAddress, Part] = field(default_factory=dict)
    resources: set[BlockAddress] = field(default_factory=set)  # those that the apply finishes first
    names: set[str] = field(default_factory=set)  # the words in the source on the way, and in the files that it names


class Packages:
    def __init__(self, reach: Reach) -> None:
        self._reach, self._files, self._tree = reach, reach.file_reach.files, reach.configuration.tree
        self._downloads = self._tree.root.resolve() / DOWNLOADS
        self._surroundings: dict[BlockAddress, Surroundings] = {}
        self._names_in_scripts: dict[str, set[str]] = {}

    def around(self, block: BlockAddress) -> Surroundings:
        """Raises `CannotProve`."""
        if block not in self._surroundings:
            self._surroundings[block] = self._gather(block)
        return self._surroundings[block]

    def names(self) -> list[str]:
        return [name for path in self._reach.configuration.paths() if (name := self._package_of(path))]

    def digests(self, package: str) -> dict[str, str]:
        """Of every file. A script that may no longer be run is another script."""
        folder, digests = self._folder(package), {}
        for name in self._files.listing(folder):
            digests[printable(name)] = self._files.digest(folder / name) + " runs" * os.access(folder / name, os.X_OK)
        return digests

    def _gather(self, block: BlockAddress) -> Surroundings:
        found, modules = Surroundings(), []
        pending = [self._reach.of(block), *self._reach.awaited_by_calls(block.module)]
        seen = set(pending)
        for part in pending:
            if part.kind is Kind.LOST:
                raise CannotProve(part.label)
            if part.kind is Kind.DATA:
                found.data.setdefault(part.block, part)
            if part.kind is Kind.RESOURCE:
                found.resources.add(part.block)
            if part.module is not None:
                modules.append(part.module)
            if part.module is not None or part.kind is Kind.INPUT:
                found.names.update(NAME.findall(part.text.replace("\\n", " ")))
            found.names.update(word for file in part.files for word in self._words(self._tree.root / file))
            if part.kind is not Kind.PROVIDER:  # it passes no value to the code, and its credentials rotate
                fresh = [inner for inner in (*part.parts, *part.awaits()) if inner not in seen]
                seen.update(fresh)
                pending += fresh
        reached = [name for module in dict.fromkeys(modules) if (name := self._package_of(module))]
        if ".terraform" in found.names:  # a path that is written out leads into a download without any reference
            reached += self.names()
        if self._tree.package:  # code starts in the root's folder, wherever its block is
            reached.append(_ROOTS_OWN)
        found.packages = {name: self._what_counts(name, found.names) for name in reached}
        return found

    def _package_of(self, module: ModulePath) -> str:
        """The name of the download that holds the module, or "" if the repository does."""
        folder = self._tree.modules[".".join(module)].resolve() if module else self._tree.root
        if folder.is_relative_to(self._downloads):
            return folder.relative_to(self._downloads).parts[0]
        return _ROOTS_OWN if self._tree.package else ""

    def _folder(self, package: str) -> Path:
        return self._tree.package if self._tree.package and package == _ROOTS_OWN else self._downloads / package

    def _what_counts(self, package: str, names: set[str]) -> dict[str, str]:
        folder, digests = self._folder(package), self.digests(package)
        harmless = {name for name in digests if self._files.is_harmless(name, folder / name)}
        if package not in self._names_in_scripts:
            scripts = [folder / name for name in digests if name not in harmless]
            self._names_in_scripts[package] = {word for script in scripts for word in self._words(script)}
        # Any script may be run by another. But many only write the README or format the source.
        used = {name for name in harmless if not is_notice(name) and not is_terraforms_own(name)}
        used = {name for name in used if is_named(name, self._names_in_scripts[package])}
        left_out = {name for name in harmless - used if not is_named(name, names)}
        return {name: digest for name, digest in digests.items() if name not in left_out}

    def _words(self, script: Path) -> list[str]:
        return words_in(self._files.content(script))
