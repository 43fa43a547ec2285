"""The names of sensitive outputs. A reader's run needs them, since `terraform_remote_state` drops the mark."""

from contextlib import suppress

from runners import hcl
from runners.source.declarations import declarations
from runners.source.memory import lasting
from runners.source.module_files import is_configuration
from runners.source.modules import load
from runners.source.terragrunt.generated import generated_configuration
from runners.source.terragrunt.layout import is_unit_path
from runners.source.terragrunt.loading import load_unit
from runners.source.tree import Tree, join


@lasting
def of_root(tree: Tree, path: str) -> list[str]:
    """Those of a unit's remote source are not among them."""
    names: set[str] = set()
    with suppress(hcl.Unreadable, RecursionError):
        folder = tree.resolve(path)
        names.update(_declared(tree, folder))
        if is_unit_path(tree, folder):
            unit = load_unit(tree, folder)
            names.update(name for each in unit.local_modules if each.folder for name in _declared(tree, each.folder))
            for file, text in generated_configuration(unit):
                with suppress(hcl.Unreadable):
                    names.update(declarations(text, file.name, is_json=file.name.endswith(".json")).sensitive_outputs)
    return sorted(names)


def in_repository(tree: Tree) -> tuple[str, ...]:
    """Of every folder, since only a whole scan could tell the roots from the other modules."""
    names: set[str] = set()
    for folder in tree.folders(holding=is_configuration):
        for name in filter(is_configuration, tree.listing(folder).files):
            with suppress(hcl.Unreadable):
                text = tree.read(path := join(folder, name))
                if b"output" in text and b"sensitive" in text:  # most files need no parsing
                    names.update(tree.declarations(path).sensitive_outputs)
    return tuple(sorted(names))


def _declared(tree: Tree, folder: str) -> list[str]:
    return [name for file in load(tree, folder).files.values() for name in file.sensitive_outputs]
