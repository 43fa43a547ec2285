"""The roots and files that a head bears on in a way that no run would show."""

from collections.abc import Iterator
from contextlib import suppress

from runners.comparison.affected import Reader
from runners.comparison.conversions import conversions
from runners.comparison.difference import Difference
from runners.comparison.own_modules import followed_branches
from runners.comparison.pipeline_values import pipeline_values
from runners.comparison.unread_settings import unread_settings
from runners.git.commit_tree import CommitTree
from runners.git.objects import LINK
from runners.hcl import Unreadable
from runners.proposals import Gap
from runners.source.layouts import variants
from runners.source.modules import load
from runners.source.roots import is_root
from runners.source.skipped import is_skipped
from runners.source.terragrunt.layout import is_unit_path
from runners.source.tree import Tree, ancestors, parent
from runners.spec import DEFAULT_ENGINE, EnvironmentSpec, RootKind


def gaps(difference: Difference, reader: Reader) -> Iterator[Gap]:
    yield from difference.unpointed
    spec = difference.spec
    if not (spec.head and difference.changes):
        return
    of_roots = list(_roots(difference, reader))
    yield from of_roots
    yield from _links_to_roots(difference)
    yield from dict.fromkeys(followed_branches(difference, reader))
    yield from pipeline_values(difference)
    yield from conversions(difference, reader)
    if spec.left_out is not None:
        yield from unread_settings(difference, reader, _accounted_for(difference, {gap.path for gap in of_roots}))


def _roots(difference: Difference, reader: Reader) -> Iterator[Gap]:
    spec = difference.spec
    only_versions = all(map(reader.versions.only_differ_in, difference.changes))
    for root in sorted(difference.base_roots | difference.head_roots):
        if spec.within not in ancestors(root):
            continue
        if root in difference.planned_roots:
            if not only_versions and _layout(difference.base.tree, root) != _layout(difference.head.tree, root):
                yield _other_layout(root)
        elif root in (spec.left_out or ()):
            continue
        elif root not in difference.base_roots:
            message = f"The head adds the root {root}. It has no base to be compared with, so read its plan yourself."
            yield Gap(path=root, message=message)
        elif spec.left_out is not None and reader.affected(_bare(difference.base.tree, root)):
            message = f"The head bears on the root {root}, which no environment covers. Scan again, or ignore it."
            yield Gap(path=root, message=message)


def _links_to_roots(difference: Difference) -> Iterator[Gap]:
    """A pipeline may reach a root by a symlink such as `envs/prod`, while a scan goes by the folder behind it."""
    sides = (difference.base.tree, difference.base_roots), (difference.head.tree, difference.head_roots)
    planned = {above for each in difference.spec.environments for above in ancestors(each.path)}
    for path in difference.changes:
        if path in planned or difference.spec.within not in ancestors(path) or is_skipped(parent(path)):
            continue
        if any(_leads_to_a_root(tree, path, roots) for tree, roots in sides):
            message = f"The head changes the symlink {path}, which leads to a root. Read that plan yourself."
            yield Gap(path=path, message=message)


def _leads_to_a_root(tree: CommitTree, path: str, roots: set[str]) -> bool:
    if (entry := tree.entry(path)) and entry[0] == LINK:
        with suppress(Unreadable):
            target = tree.resolve(path)
            return target not in ancestors(path) and any(target in ancestors(root) for root in roots)
    return False


def _accounted_for(difference: Difference, gap_roots: set[str]) -> Iterator[EnvironmentSpec]:
    """The planned environments, and all that the roots with a gap and those that are left out could have."""
    yield from difference.spec.environments
    unplanned = (difference.base_roots | difference.head_roots) - difference.planned_roots
    for root in sorted(unplanned.union(gap_roots, difference.spec.left_out or ())):
        if root in difference.base_roots:
            yield _bare(difference.base.tree, root)
        if root in difference.head_roots:
            yield _bare(difference.head.tree, root)


def _layout(tree: Tree, root: str) -> list[tuple[str, list[str], list[str]]]:
    """The workspace, var files and backend files of each environment that a scan would propose."""
    found = variants(tree, load(tree, root)) if is_root(tree, root) else []
    named = [(each.workspace, list(each.var_files), list(each.backend_files)) for each in found]
    return sorted(each for each in named if any(each))


def _other_layout(root: str) -> Gap:
    return Gap(
        path=root,
        message=(
            f"The head changes which workspaces, var files or backend files {root} has. Lockstep plans both sides "
            "with the base's, which may not be what your pipeline does after the merge. Read that plan yourself."
        ),
    )


def _bare(tree: Tree, root: str) -> EnvironmentSpec:
    """Stands for all the environments that the root could have."""
    files = tuple(file for _, var_files, backend_files in _layout(tree, root) for file in (*var_files, *backend_files))
    kind = RootKind.TERRAGRUNT if is_unit_path(tree, root) else RootKind.PLAIN
    return EnvironmentSpec(name=root, path=root, engine=DEFAULT_ENGINE, kind=kind, var_files=files)
