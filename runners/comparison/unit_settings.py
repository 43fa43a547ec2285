"""What a head changes in a Terragrunt unit that only an apply would show."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from posixpath import basename

from runners.comparison.unit_sources import source_of
from runners.source.terragrunt.unit import Unit
from runners.source.terragrunt.values import Choice, Unknown, Value, causes_in, leaves, member
from runners.source.tree import Tree
from runners.source.written import Written
from runners.words import listed

# These decide the root that is planned and its inputs, or the tools that plan it. Every other setting counts.
_PLANS_SHOW = {
    *("inputs", "locals", "include", "generate", "remote_state", "dependency", "dependencies", "feature"),
    *("terraform_version_constraint", "terragrunt_version_constraint"),
    *("terraform.source", "terraform.include_in_copy", "terraform.exclude_from_copy"),
}
_HOOKS = ("before_hook", "after_hook", "error_hook")


def unplanned_settings(base: Unit, head: Unit, trees: tuple[Tree, Tree], changed: Collection[str]) -> Iterator[str]:
    """A sentence for each way in which an apply may differ though the plans agree."""
    old, new = _settings(base, trees[0]), _settings(head, trees[1])
    if names := sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        yield (
            f"The head changes the unit's {listed(names, 10)}. A plan does not show what that does to an apply, "
            "so read the change yourself."
        )
    words = _words_in(head, _HOOKS)
    if scripts := sorted(path for path in changed if basename(path) in words):
        yield (
            f"The head changes {listed(scripts, 10)}, which a hook of the unit names. A plan does not show what a "
            "hook does in an apply, so read the change yourself."
        )


def names_for_commands(unit: Unit) -> set[str]:
    """What may be the names of files that its hooks and arguments use, for an apply too."""
    return _words_in(unit, (*_HOOKS, "extra_arguments"))


def _settings(unit: Unit, tree: Tree) -> dict[str, object]:
    if not isinstance(unit.settings, Mapping):
        return {"settings": _plain(unit.settings)}
    settings = dict(unit.settings)
    if isinstance(settings.get("terraform"), Mapping):
        settings |= {f"terraform.{name}": value for name, value in settings.pop("terraform").items()}
    return {
        name: (_plain(value), source_of(name, unit, tree) if any(causes_in(value)) else [])
        for name, value in settings.items()
        if name not in _PLANS_SHOW and value != {}
    }


def _plain(value: Value) -> object:
    """Without the places where it is written, which a refactoring moves."""
    if isinstance(value, Written):
        return "".join(piece.unknown or piece.text for piece in value.pieces)
    if isinstance(value, Unknown):
        return value.reason
    if isinstance(value, Choice):
        return [value.cause.reason, *map(_plain, value.options)]
    if isinstance(value, Mapping):
        return {name: _plain(inner) for name, inner in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _words_in(unit: Unit, kinds: Sequence[str]) -> set[str]:
    """A command may change its folder, so only a file's name is certain, and not its path."""
    terraform = member(unit.settings, "terraform")
    texts = (leaf.text for kind in kinds for leaf in leaves(member(terraform, kind)) if isinstance(leaf, Written))
    return {word for text in texts for word in (basename(text), *re.findall(r"[\w.@+-]+", text))}
