"""The files that a unit's hooks and arguments may use, and that no plan need read."""

import re
from collections.abc import Collection, Iterable
from posixpath import basename

from runners.comparison.asides import is_aside
from runners.source.terragrunt.apply_only import runs_in_an_apply
from runners.source.terragrunt.unit import Unit
from runners.source.terragrunt.values import Value, blocks_in, leaves, member
from runners.source.tree import Tree, ancestors, parent
from runners.source.written import Written
from runners.verdict.reach import harmless
from runners.verdict.reach.names import is_named, spellings, with_scripts

_HOOKS = ("before_hook", "after_hook", "error_hook")


def hooks_of_an_apply(unit: Unit) -> list[Value]:
    """Those that do more than print."""
    return [block for block in _blocks(unit, _HOOKS) if runs_in_an_apply(block)]


def used_by_arguments(unit: Unit, paths: Collection[str]) -> set[str]:
    words = _words_in(_blocks(unit, ["extra_arguments"]))
    return {path for path in paths if basename(path) in words}


def used_by_hooks(unit: Unit, tree: Tree, paths: Collection[str]) -> set[str]:
    named = _words_in(_blocks(unit, _HOOKS))
    used = {path for path in paths if basename(path) in named}
    if hooks := hooks_of_an_apply(unit):
        words = with_scripts(tree, _words_in(hooks))
        used.update(path for path in paths if _is_within_reach(path, words, unit, tree))
    return used


def _is_within_reach(path: str, words: set[str], unit: Unit, tree: Tree) -> bool:
    """It lies where the hook starts, or a script on the way names it, its type or one of its folders."""
    if harmless.is_terraforms_own(path) or path in unit.configuration:
        return ".tfvars" in path and basename(path) in words
    # The folders above the unit are steps of every path that Terragrunt writes out.
    folders = set(ancestors(parent(path))).difference(ancestors(parent(unit.path)))
    if not words.isdisjoint([*spellings(path), *map(basename, folders)]):
        return True
    starts = {unit.path, *(module.folder for module in unit.local_modules)}
    return not is_aside(tree, path) and (is_named(path, words) or not starts.isdisjoint(ancestors(path)))


def _blocks(unit: Unit, kinds: Iterable[str]) -> list[Value]:
    terraform = member(unit.settings, "terraform")
    return [block for kind in kinds for _, block in blocks_in(member(terraform, kind))]


def _words_in(blocks: list[Value]) -> set[str]:
    """A command may change its folder, so only a file's name is certain, and not its path."""
    texts = (leaf.text for leaf in leaves(blocks) if isinstance(leaf, Written))
    return {word for text in texts for word in (basename(text), *re.findall(r"[\w.@+-]+", text))}
