"""The part of a repository that an environment's runs are expected to read.

It is only a forecast. A run that reaches beyond it is noticed, and made again with the whole repository.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from runners.git.commit_tree import CommitTree
from runners.git.objects import FOLDER, LINK, SUBMODULE, Entry
from runners.hcl import Unreadable
from runners.host import placeholders
from runners.source.plannable import read_lock
from runners.source.reads import reads
from runners.source.tree import ancestors, parent
from runners.spec import EnvironmentSpec, ProviderRelease, RootKind, VariableKind

FEWEST_LEFT_OUT = 1000  # files. Fewer cost too little to be worth the chance of a second attempt
_MOST_FOLDERS = 100  # with placeholders; each is held open
# Such a program can look at a placeholder without a trace, as `find` does.
_RUNS_PROGRAMS = re.compile(r"external|shell|exec|script|command|cmd|toolbox|ansible|terragrunt")


@dataclass(frozen=True)
class Extent:
    files: dict[str, Entry]
    left_out: dict[str, list[str]]  # the names of files and folders, by the folder that holds them


def extent(tree: CommitTree, environment: EnvironmentSpec, providers: Iterable[ProviderRelease] = ()) -> Extent | None:
    """None if the environment gets everything. `providers` are those that its lock file may lack."""
    if tree.file_count < FEWEST_LEFT_OUT or may_run_programs(tree, environment, providers):
        return None
    try:
        wanted = _with_link_targets(tree, {*_read_by(tree, environment), *tree.on_disk})
    except Unreadable:
        return None
    if "." in wanted:
        return None
    found = divide(tree, wanted)
    is_worth_it = tree.file_count - len(found.files) >= FEWEST_LEFT_OUT
    fits = len(found.left_out) <= _MOST_FOLDERS and sum(map(len, found.left_out.values())) <= placeholders.MOST
    return found if is_worth_it and fits else None


def may_run_programs(tree: CommitTree, environment: EnvironmentSpec, providers: Iterable[ProviderRelease]) -> bool:
    """A unit may, in a hook or a run_cmd."""
    if environment.kind is RootKind.TERRAGRUNT or environment.prepare_command:
        return True
    try:
        locked = [entry.release for entry in read_lock(tree, tree.resolve(environment.path))]
    except Unreadable:
        return True
    return any(_RUNS_PROGRAMS.search(each.source.rpartition("/")[2]) for each in (*locked, *providers))


def divide(tree: CommitTree, wanted: Collection[str]) -> Extent:
    """Each file of the commit is among the extent's files, or at or below a name that is left out."""
    on_the_way = {above for path in wanted for above in ancestors(parent(path))}
    fetched = {above for path in tree.on_disk for above in ancestors(path)}
    found, pending = Extent({}, {}), ["."]
    for folder in pending:
        names = found.left_out[folder] = []
        prefix = "" if folder == "." else f"{folder}/"
        for name, entry in (tree.entries(folder) or {}).items():
            path, is_folder = prefix + name, entry[0] == FOLDER
            if path in wanted:
                found.files.update(tree.entries_below(path) if is_folder else [(path, entry)])
            elif is_folder and path in on_the_way:
                pending.append(path)
            elif entry[0] != SUBMODULE or path not in fetched:
                names.append(name)
    return found


def _read_by(tree: CommitTree, environment: EnvironmentSpec) -> Iterator[str]:
    """Files, and folders with all that is below them."""
    supplied = [variable.name for variable in environment.variables if variable.kind is VariableKind.FILE]
    found = reads(tree, environment.path, (*environment.var_files, *environment.backend_files, *supplied))
    yield from (*found.files, *found.folders, *found.paths)
    yield from (parent(re.split(r"[*\[]", pattern)[0]) for pattern in found.patterns)


def _with_link_targets(tree: CommitTree, wanted: set[str]) -> set[str]:
    """The wall follows every link in a checkout."""
    pending = [path for path in wanted if wanted.isdisjoint(ancestors(parent(path)))]
    for path in pending:
        entry = tree.entry(path)
        if entry is None:
            continue
        for file, (mode, _) in tree.entries_below(path) if entry[0] == FOLDER else [(path, entry)]:
            if mode == LINK:
                with suppress(Unreadable):
                    further = [step for step in tree.trace(file) if wanted.isdisjoint(ancestors(step))]
                    wanted.update(further)
                    pending += further
    return wanted
