"""A user's own checkout, which is only ever read."""

import os
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from runners.errors import RunnerError
from runners.git.command import GitFailed, git
from runners.git_address import without_credentials
from runners.host import Host
from runners.spec import Remote


@dataclass(frozen=True)
class LocalRepository:
    top: Path
    folder: str  # the part of it that was named, relative to `top`
    host: Host

    @classmethod
    def at(cls, path: Path, host: Host) -> Self:
        try:
            answer = git("rev-parse", "--show-prefix", cwd=path, host=host)
        except GitFailed as error:
            raise RunnerError(
                f"Cannot read {path} as a git repository: {error}. Lockstep checks committed files, so give a folder "
                "of a git checkout."
            ) from None
        folder = Path(os.fsdecode(answer).removesuffix("\n"))
        return cls([path.resolve(), *path.resolve().parents][len(folder.parts)], str(folder), host)

    @property
    def remote(self) -> Remote:
        return Remote(url=str(self.top))

    def remote_urls(self) -> tuple[str, ...]:
        """As they are written, but for their credentials."""
        with suppress(GitFailed):  # it has none
            rows = self._git("config", "--get-regexp", r"^remote\..*\.url$").splitlines()
            return tuple(without_credentials(row.partition(" ")[2]) for row in rows)
        return ()

    def relative(self, path: str) -> str:
        """A path of the repository, from the folder that was named."""
        return posixpath.relpath(f"/{path}", f"/{self.folder}")

    def commit(self, name: str) -> str:
        """The commit of a branch, here or on origin, or of anything else that git can resolve."""
        for spelling in name, f"origin/{name}":
            with suppress(GitFailed):
                return self._git("rev-parse", "--verify", "--end-of-options", f"{spelling}^{{commit}}")
        if name == "HEAD":
            raise RunnerError(f"{self.top} has no commit yet. Lockstep checks committed files, so commit them first.")
        advice = "Fetch it, or see `git branch --all`."
        if self._git("rev-parse", "--is-shallow-repository") == "true":
            advice = "This clone is shallow. Fetch that branch with its history, as `fetch-depth: 0` does."
        raise RunnerError(f"{self.top} has no branch or commit {name!r}. {advice}")

    def require_every_file(self, *commits: str) -> None:
        """Of these commits and their history. A partial clone does not fetch what it lacks for another repository."""
        if ".promisor=true" not in self._git("config", "--local", "--list"):
            return
        if "\n?" in self._git("rev-list", "--objects", "--no-object-names", "--missing=print", *commits):
            raise RunnerError(
                f"{self.top} is a partial clone, and lacks files that a merge needs. Clone it without a filter, "
                "or run `git fetch --refetch --no-filter`."
            )

    def is_dirty(self) -> bool:
        return bool(self._git("status", "--porcelain", "--ignore-submodules", "--", f":(literal){self.folder}"))

    def files_in_head(self, paths: Sequence[str]) -> set[str]:
        """Those of the paths whose content HEAD holds. A symlink's is somewhere else."""
        if not paths:
            return set()
        rows = self._git("--literal-pathspecs", "ls-tree", "-z", "HEAD", "--", *paths).split("\0")
        return {row.partition("\t")[2] for row in rows if row.startswith("100")}

    def _git(self, *arguments: str) -> str:
        # Without this, `status` would rewrite the index.
        output = git(*arguments, cwd=self.top, host=self.host, env={"GIT_OPTIONAL_LOCKS": "0"})
        return output.decode(errors="replace").strip()
