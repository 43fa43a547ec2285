"""Each side's files as the team's pipeline has them when it starts the engine."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum, StrEnum, auto
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from runners import git
from runners.errors import RunnerError
from runners.git.reading import CommitTrees
from runners.host import Host
from runners.host.placeholders import Placeholders, work_in
from runners.host.scratch import remove
from runners.inputs.checkout import Checkout
from runners.inputs.credentials import with_credentials
from runners.inputs.extent import Extent, extent, may_run_programs
from runners.inputs.prepare import run_prepare
from runners.masking import Scrubber
from runners.names import check_variable_file
from runners.run.watch import Watch
from runners.source.reads import may_call_remote_modules, reads
from runners.source.tree import Tree, ancestors, join, parent
from runners.spec import EnvironmentSpec, ProviderRelease, RootKind, RunSpec, Variable, VariableKind, WholePatch

_Made = TypeVar("_Made")
_MOST_NAMED = 5
_CANNOT_TELL = (
    "The file system of LOCKSTEP_HOME keeps no access times, so Lockstep cannot tell that the plan leaves it alone."
)


class Side(StrEnum):
    BASE = "base"
    UPGRADED = "upgraded"


class Coverage(Enum):
    """How much of the repository a run checks out."""

    WHOLE = auto()
    LEAST = auto()  # a part where that is worth it, and otherwise the whole
    PART = auto()  # for changes that are complete only within the environment's extent


class NeedsEverything(Exception):
    """The checkout lacks something that this run needs. Nothing that was made from it may be used."""

    def __init__(self, unfetched: frozenset[str] = frozenset()) -> None:
        self.unfetched = unfetched  # the submodules and LFS files that it may have looked at


def until_fetched(
    attempt: Callable[[frozenset[str]], _Made], host: Host, wanted: frozenset[str] = frozenset()
) -> _Made:
    """Repeats an attempt of whole coverage, each time with more submodules and LFS files, until it misses none."""
    while True:
        try:
            return attempt(wanted)
        except NeedsEverything as need:
            wanted |= need.unfetched
        host.progress("The run looked at a submodule or an LFS file. Fetching it, and starting again")


class Checkouts:
    """A context manager. Any method and the block's end may raise `NeedsEverything`."""

    def __init__(
        self,
        spec: RunSpec,
        scratch: Path,
        host: Host,
        scrubber: Scrubber,
        coverage: Coverage,
        patch: WholePatch | None,
        wanted: frozenset[str],
    ) -> None:
        """`wanted` are submodules and LFS files to fetch, besides those that the environment's own source names."""
        self._spec, self._scratch, self._host, self._scrubber = spec, scratch, host, scrubber
        self._coverage, self._whole_patch = coverage, patch
        self._trees: dict[Side, Tree] = {}
        self._wanted, self._failures = wanted, dict[str, RunnerError]()
        self._has_a_part = False
        self._watch: Watch | None = None
        self._stack = ExitStack()
        self.workplace = scratch / "checkout"  # where a side is moved for a command

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        with self._stack:
            if kind is None or issubclass(kind, Exception):  # an error, too, may come of what was left out
                self._require_untouched()

    @cached_property
    def environment(self) -> EnvironmentSpec:
        """With this run's credentials."""
        return with_credentials(self._spec.environment, self._host, self._scrubber)

    def tree(self, side: Side) -> Tree:
        """All of the side's files. Its root is the checkout, which may hold fewer."""
        if side not in self._trees:
            remove(self._scratch / side)  # what an attempt that failed has left
            self._trees[side] = self._write(side, self._scratch / side)
        return self._trees[side]

    @contextmanager
    def moved(self, folder: Path) -> Iterator[Path]:
        """Both sides run at one absolute path, since `path.cwd` reaches planned values."""
        self._require_untouched()
        folder.rename(self.workplace)
        try:
            yield self.workplace
        finally:
            self.workplace.rename(folder)

    def require_every_edit(self) -> None:
        if self._coverage is Coverage.PART:
            raise NeedsEverything

    def _require_untouched(self) -> None:
        if self._has_a_part and self._placeholders.were_touched():
            raise NeedsEverything
        if self._watch and (touched := self._watch.touched()):
            if touched - self._wanted - self._failures.keys():
                raise NeedsEverything(frozenset(touched))
            failures = [self._failures.get(path, RunnerError(f"{path} was not fetched.")) for path in sorted(touched)]
            raise type(failures[0])("\n".join(map(str, failures[:_MOST_NAMED])))

    @cached_property
    def _placeholders_work(self) -> bool:
        return work_in(self._scratch)

    @cached_property
    def _placeholders(self) -> Placeholders:
        return self._stack.enter_context(Placeholders(self._scratch))

    @property
    def _providers(self) -> tuple[ProviderRelease, ...]:
        return *self._spec.footprint.base.providers, *self._spec.footprint.upgraded.providers

    @cached_property
    def _commits(self) -> CommitTrees:
        return self._stack.enter_context(git.commit_trees(self._spec.remote, self._spec.base_commit, self._host))

    def _write(self, side: Side, folder: Path) -> Tree:
        spec, commit = self._spec, self._spec.base_commit
        if side is Side.UPGRADED:
            commit = git.commit_for_planning(spec.remote, commit, self._whole_patch or spec.changes, self._host)
        checkout = Checkout(self._commits, commit, folder)
        if failure := checkout.complete([spec.environment]).get(spec.environment.name):
            raise failure
        if checkout.unfetched.may_have_any:
            self._fetch_more(checkout)
        part = None if self._coverage is Coverage.WHOLE else self._write_part(checkout)
        if part is None:
            if self._coverage is Coverage.PART:
                raise NeedsEverything
            checkout.write()
        is_watched = checkout.unfetched.may_have_any and self._watch_the_rest(checkout, part)
        environment = self.environment
        # A look at the disk would count as the run's. A unit's tree must show what Terragrunt generates.
        from_git = part is not None or (is_watched and environment.kind is not RootKind.TERRAGRUNT)
        tree = checkout.tree if from_git else Tree(folder)
        root = tree.resolve(environment.path)
        if environment.stack_file:  # the stack generates the unit later, around what is written here
            (folder / root).mkdir(parents=True, exist_ok=True)
            tree = Tree(folder)
        if not tree.is_folder(root):
            return tree  # planning it says so
        files = [_write_variable(tree, root, each) for each in environment.variables if each.kind is VariableKind.FILE]
        if environment.prepare_command:
            with self.moved(folder) as place:
                run_prepare(place, place / root, environment, self._host, self._scrubber)
        tree = checkout.tree.with_on_disk(files) if from_git else Tree(folder)
        _check_files(tree, root, environment)
        return tree

    def _fetch_more(self, checkout: Checkout) -> None:
        """What an earlier attempt looked at, and what this one could look at without a trace."""
        environment = self._spec.environment
        if not self._placeholders_work:
            found = reads(checkout.tree, environment.path, (*environment.var_files, *environment.backend_files))
            runs_programs = may_run_programs(checkout.tree, environment, self._providers)
            if found.undetermined or runs_programs or may_call_remote_modules(found):
                checkout.try_fetching(lambda: checkout.unfetched.everything)
                for failure in checkout.failures.values():
                    raise type(failure)(f"{failure} {_CANNOT_TELL}")
            return
        if may_run_programs(checkout.tree, environment, self._providers):
            checkout.try_fetching(checkout.submodules)
        checkout.try_fetching(lambda: checkout.unfetched.among(self._wanted))
        self._failures |= checkout.failures

    def _watch_the_rest(self, checkout: Checkout, part: Extent | None) -> bool:
        """False if nothing that is written needs watching."""
        if not self._placeholders_work:
            return False
        submodules = checkout.submodules()
        pointers = checkout.unfetched.written_pointers(None if part is None else {*part.files, *checkout.tree.on_disk})
        if part:
            submodules = [path for path in submodules if not _is_left_out(path, part)]
        if not (submodules or pointers):
            return False
        self._watch = self._watch or Watch(self._placeholders, self._stack)
        self._watch.add(checkout.tree.root, submodules, pointers)
        return True

    def _write_part(self, checkout: Checkout) -> Extent | None:
        """None, with nothing written, if the side needs everything."""
        if self._coverage is Coverage.PART and checkout.tree.on_disk:
            return None  # what was fetched may name files that the edits did not reach
        part = extent(checkout.tree, self._spec.environment, self._providers)
        if part is None or not self._placeholders_work:
            return None
        self._has_a_part = True
        checkout.write(part.files)
        for folder in part.left_out:
            (checkout.tree.root / folder).mkdir(parents=True, exist_ok=True)
        for folder, names in part.left_out.items():
            if names:
                self._placeholders.put(checkout.tree.root / folder, names)
        return part


def _is_left_out(path: str, part: Extent) -> bool:
    return any(step.rpartition("/")[2] in part.left_out.get(parent(step), ()) for step in ancestors(path))


def _write_variable(tree: Tree, root: str, variable: Variable) -> str:
    file = tree.resolve(join(root, variable.name))
    path = tree.root / file
    check_variable_file(variable.name, file, is_folder=path.is_dir())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(variable.value.encode())
    path.chmod(0o600)
    return file


def _check_files(tree: Tree, root: str, environment: EnvironmentSpec) -> None:
    for what, names in ("var file", environment.var_files), ("backend file", environment.backend_files):
        for name in names:
            if not (tree.root / tree.resolve(name if name.startswith("/") else f"{root}/{name}")).is_file():
                raise RunnerError(
                    f"The {what} {name} is not in the commit. Its path is relative to {environment.path}. "
                    "Commit it, add it as a file variable, or write it in a prepare command."
                )
