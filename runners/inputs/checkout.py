"""A commit's files, with the submodules and LFS files that its environments read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from runners import git
from runners.errors import RunnerError
from runners.git.objects import FOLDER, SUBMODULE, Entry
from runners.git.reading import CommitTrees
from runners.hcl import Unreadable
from runners.inputs import lfs, submodules
from runners.inputs.submodules import Repository
from runners.inputs.unfetched import Unfetched
from runners.source.reads import reads
from runners.source.tree import ancestors, join
from runners.spec import EnvironmentSpec

_MOST_ROUNDS = 16  # a submodule may name its own repository
_TOO_DEEP = f"Submodules nest more than {_MOST_ROUNDS} deep. Look for a cycle."


class Checkout:
    """Its tree has all of the commit. The folder has only what was fetched, until `write` adds the commit's files."""

    def __init__(self, trees: CommitTrees, commit: str, folder: Path) -> None:
        self.tree = trees.at(commit, folder)
        self._credentials, self._host = trees.remote, trees.host
        self._repositories = {".": Repository(trees.remote, commit)}
        self.failures: dict[str, RunnerError] = {}
        self._in_submodules: dict[str, tuple[str, str]] = {}
        self.unfetched = Unfetched(self.tree, ())  # it is up to date after `complete`

    def blob(self, path: str) -> tuple[str, str] | None:
        """A file's mode and hash. A submodule's files take its place once it is fetched."""
        if path in self._repositories:
            return None
        entry = self.tree.entry(path)
        return (entry[0], entry[1].hex()) if entry and entry[0] != FOLDER else self._in_submodules.get(path)

    def paths(self) -> list[str]:
        """All that have a blob."""
        return [*self.tree.paths(), *self.submodules()]

    def complete(self, environments: Sequence[EnvironmentSpec]) -> dict[str, RunnerError]:
        """Fetches what the environments read. Returns, by name, why any of them still lacks something."""
        for _ in range(_MOST_ROUNDS):
            unfetched = self.unfetched = Unfetched(self.tree, self.submodules())
            if not unfetched.may_have_any:
                return {}
            lacking = {each.name: paths for each in environments if (paths := self._lacking(each, unfetched))}
            untried = {path for paths in lacking.values() for path in paths} - self.failures.keys()
            if not untried:
                return {name: self.failures[paths[0]] for name, paths in lacking.items()}
            self._fetch_all(untried)
        return dict.fromkeys(lacking, RunnerError(_TOO_DEEP))

    def try_fetching(self, wanted: Callable[[], Iterable[str]]) -> None:
        """`wanted` is asked again after each round, since a submodule may bring more. `failures` has what is left."""
        for _ in range(_MOST_ROUNDS):
            if not (untried := set(wanted()) - self.failures.keys()):
                return
            self._fetch_all(untried)
        raise RunnerError(_TOO_DEEP)

    def write(self, files: Mapping[str, Entry] | None = None) -> None:
        """These files of the commit, or all. What `complete` has fetched stays."""
        if files is None and not (self.tree.on_disk or self.tree.submodules):
            git.write_tree(*self._repositories["."], self.tree.root, self._host)
            return
        if files is None:
            blobs = git.list_blobs(*self._repositories["."], self._host)
        else:
            blobs = {path: (mode, blob.hex()) for path, (mode, blob) in files.items()}
        unwritten = {path: blob for path, blob in blobs.items() if path not in self.tree.on_disk}
        git.write_files(self.tree.objects.mirror, unwritten, self.tree.root, self._host)

    def submodules(self) -> list[str]:
        """Those that are not fetched."""
        inner = [path for path, (mode, _) in self._in_submodules.items() if mode == SUBMODULE]
        return [path for path in (*self.tree.submodules, *inner) if path not in self._repositories]

    def _lacking(self, environment: EnvironmentSpec, unfetched: Unfetched) -> list[str]:
        if environment.prepare_command:  # nothing says what it reads
            return unfetched.everything
        with suppress(Unreadable):  # its path leaves the repository, which planning it will say
            files = *environment.var_files, *environment.backend_files
            return list(unfetched.read_by(reads(self.tree, environment.path, files)))
        return []

    def _fetch_all(self, paths: Iterable[str]) -> None:
        self.tree = self.tree.with_on_disk([file for path in sorted(paths) for file in self._fetch(path)])
        self.unfetched = Unfetched(self.tree, self.submodules())

    def _fetch(self, path: str) -> list[str]:
        """Returns the files that it wrote."""
        top = next(above for above in ancestors(path) if above in self._repositories)
        owner, is_submodule = self._repositories[top], path in self.submodules()
        try:
            if is_submodule:
                return self._fetch_submodule(path, owner, path.removeprefix(f"{top}/"))
            if entry := self.tree.entry(path):
                self.write({path: entry})
            lfs.replace_pointer(self.tree.root / path, owner, self._credentials, self._host)
        except RunnerError as error:
            what = f"the git submodule {path}" if is_submodule else f"{path} from Git LFS"
            self.failures[path] = type(error)(f"This environment may read {what}, which cannot be fetched. {error}")
            return []
        return [path]

    def _fetch_submodule(self, path: str, owner: Repository, inner: str) -> list[str]:
        link = self.blob(path)
        assert link
        found = submodules.fetch(owner, inner, link[1], self._credentials, self._host)
        git.write_tree(found.remote, found.commit, self.tree.root / path, self._host)
        self._repositories[path] = found
        files = {join(path, name): blob for name, blob in git.list_blobs(*found, self._host).items()}
        self._in_submodules |= files
        return [file for file, (mode, _) in files.items() if mode != SUBMODULE]
