"""What a head changes in a Terragrunt unit that only an apply would show."""

from collections.abc import Collection, Iterator, Mapping

from runners.comparison.hooks import hooks_of_an_apply, used_by_hooks
from runners.comparison.unit_sources import commands_by_command, source_of
from runners.source.module_files import is_configuration
from runners.source.terragrunt.unit import Unit
from runners.source.terragrunt.values import Choice, Unknown, Value, blocks_in, causes_in, member
from runners.source.tree import Tree
from runners.source.written import Written
from runners.words import listed

# These decide the root that is planned and its inputs, or the tools that plan it. Every other setting counts.
_PLANS_SHOW = {
    *("inputs", "locals", "include", "generate", "dependency", "dependencies", "feature"),
    *("terraform_version_constraint", "terragrunt_version_constraint"),
    *("terraform.source", "terraform.include_in_copy", "terraform.exclude_from_copy"),
}


def unplanned_settings(
    base: Unit, head: Unit, trees: tuple[Tree, Tree], changed: Collection[str], *, only_versions: bool = False
) -> Iterator[str]:
    """A sentence for each way in which an apply may differ though the plans agree."""
    old, new = (_settings(*side, only_versions=only_versions) for side in zip((base, head), trees, strict=True))
    if names := sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        yield (
            f"The head changes the unit's {listed(names, 10)}. A plan does not show what that does to an apply, "
            "so read the change yourself."
        )
    if not only_versions and (files := sorted(used_by_hooks(head, trees[1], changed))):
        yield (
            f"The head changes {listed(files, 10)}, which a hook of the unit may use. A plan does not show what a "
            "hook does in an apply, so read the change yourself."
        )


def _settings(unit: Unit, tree: Tree, *, only_versions: bool) -> dict[str, object]:
    """A version that a setting uses shows in its value, so no source is compared where only versions move."""
    if not isinstance(unit.settings, Mapping):
        return {"settings": _plain(unit.settings)}
    settings = dict(unit.settings)
    if isinstance(settings.get("terraform"), Mapping):
        settings |= {f"terraform.{name}": value for name, value in settings.pop("terraform").items()}
    settings = {name: value for name, value in settings.items() if name not in _PLANS_SHOW}
    if hooks_of_an_apply(unit) and not only_versions:
        settings |= _given_to_hooks(unit)
    found: dict[str, object] = {} if only_versions else {"run_cmd": commands_by_command(unit, tree)}
    for name, value in settings.items():
        # The run compares the backend itself. The rest of `remote_state` is what Terragrunt sets up for it.
        needs_source = any(causes_in(value)) and name != "remote_state" and not only_versions
        if value != {}:
            found[name] = _plain(value), source_of(name, unit, tree) if needs_source else []
    return found


def _given_to_hooks(unit: Unit) -> dict[str, Value]:
    """A hook gets the inputs as variables, and starts among the generated files."""
    blocks = blocks_in(member(unit.settings, "generate"))
    files = {label: block for label, block in blocks if not is_configuration(str(_plain(member(block, "path"))))}
    return {"inputs": member(unit.settings, "inputs", {}), "generate": files}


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
