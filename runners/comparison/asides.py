"""Documentation and housekeeping. An environment reads such a file only if its own files say so."""

from runners.source.memory import per_tree
from runners.source.modules import has_configuration
from runners.source.terragrunt.layout import is_unit_path
from runners.source.tree import Tree, parent
from runners.verdict.reach import harmless


def is_prose(tree: Tree, path: str) -> bool:
    return harmless.is_documentation(path, beside_source=_holds_source(tree, parent(path)))


def is_aside(tree: Tree, path: str) -> bool:
    """A README in any other folder may be content, which goes wherever that folder does."""
    is_in_place = _holds_source(tree, parent(path)) or path.partition("/")[0] in harmless.DOCUMENTATION_FOLDERS
    return harmless.is_housekeeping(path) or (is_in_place and is_prose(tree, path))


@per_tree
def _holds_source(tree: Tree, folder: str) -> bool:
    return folder == "." or has_configuration(tree, folder) or is_unit_path(tree, folder)
