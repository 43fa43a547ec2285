"""The states that one root has: one, or one for each var file, backend config or workspace."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from runners.hcl import Unreadable
from runners.source.memory import lasting, per_tree
from runners.source.module_files import is_automatic_var_file, is_configuration
from runners.source.modules import Module, has_configuration
from runners.source.roots import SETTINGS_FOLDER, is_root
from runners.source.skipped import is_skipped
from runners.source.stages import guess_stage
from runners.source.states import places_a_state
from runners.source.tree import Tree, ancestors, join, parent, relative_to
from runners.source.workspaces import workspace_names

_VAR_FILE = re.compile(r".*\.tfvars(\.json)?")
_BACKEND_FILE = re.compile(r".*\.(tf)?backend|.*backend.*\.(hcl|conf|config|cfg|tfvars)", re.IGNORECASE)
_MAYBE_BACKEND_FILE = re.compile(r".*\.(hcl|conf|config|cfg)", re.IGNORECASE)  # what it holds decides
_SECRETS = re.compile(r"(?<![a-z0-9])secrets?(?![a-z0-9])[-_./]?", re.IGNORECASE)
_STATE = re.compile(r"(^|[/.])(remote[-_])?(tf)?state$", re.IGNORECASE)
_SAMPLE = re.compile(r"(^|[-_./])(example|sample|template|dist|tests)([-_./]|$)", re.IGNORECASE)
_FILLER = re.compile(
    r"(?<![a-z0-9])((tf)?backends?|(tf)?vars|variables|terraform|configs?|conf|cfg|envs?|environments?|workspaces"
    r"|auto|json|hcl|s3|gcs|azurerm)(?![a-z0-9])[-_./]?",
    re.IGNORECASE,
)
_MANY_FOLDERS = 200
_SHARED = {"", "all", "base", "common", "default", "defaults", "global", "globals", "secret", "secrets", "shared"}


@dataclass
class Variant:
    label: str = ""
    workspace: str = ""
    var_files: list[str] = field(default_factory=list)
    backend_files: list[str] = field(default_factory=list)
    own_files: tuple[str, ...] = ()  # those that the root's other states do not take


def variants(tree: Tree, root: Module) -> list[Variant]:
    shared, own = _grouped(tree, root.folder)
    has_one_workspace = bool(root.backend and root.backend.names_workspace)
    workspaces = [] if has_one_workspace else workspace_names(tree, root)
    if not own:
        own = [Variant(name, name) for name in workspaces] or [Variant()]
    elif not has_one_workspace and _has_workspaces(root, own, workspaces):
        for variant in own:
            alike = [name for name in workspaces if _same_stage(name, variant.label)]
            variant.workspace = alike[0] if len(alike) == 1 and variant.label not in workspaces else variant.label
            # A cloud workspace's name is unique in its organisation, so it commonly starts with the root's.
            if root.backend and root.backend.type == "cloud" and not workspaces:
                variant.workspace = f"{posixpath.basename(root.folder)}-{variant.label}".removeprefix(".-")
    for variant in own:
        variant.var_files[:0] = shared.var_files
        variant.backend_files[:0] = shared.backend_files
    return own


def _has_workspaces(root: Module, own: list[Variant], workspaces: list[str]) -> bool:
    if any(variant.backend_files for variant in own):
        return False
    backend = next((file.backend for file in root.files.values() if file.backend), None)
    if workspaces or any(file.uses_workspace for file in root.files.values()) or (backend and backend.workspaces):
        return True
    return len(own) > 1 and (backend is None or backend.complete)


def _grouped(tree: Tree, folder: str) -> tuple[Variant, list[Variant]]:
    """The files that every environment takes, and each environment's own."""
    groups: dict[str, Variant] = defaultdict(Variant)
    for path in _settings_files(tree, folder):
        label = _label(path, folder)
        group = groups["" if label.lower() in _SHARED else label]
        (group.backend_files if _is_for_the_backend(path) else group.var_files).append(path)
    shared = groups.pop("", Variant())
    for label, group in groups.items():
        group.label = label
    _join_secrets(groups)
    own = _paired(_joined(tree, folder, groups))
    uses = Counter(path for group in own for path in (*group.var_files, *group.backend_files))
    for group in own:
        group.label = group.label.replace("/", "-")
        group.var_files.sort(key=lambda path: bool(_SECRETS.search(path)))  # they override placeholders
        group.own_files = tuple(path for path in (*group.var_files, *group.backend_files) if uses[path] == 1)
    names = {group.label: _variables(tree, folder, group) for group in own} if len(own) > 1 else {}
    for group in [group for group in own if not group.backend_files and not guess_stage(group.label)]:
        # Files that set the same variable are alternatives. One that overlaps no other is a part of them all.
        if not any(names[group.label] & other for label, other in names.items() if label != group.label):
            own.remove(group)
            shared.var_files += group.var_files
    return shared, own


def _label(path: str, folder: str) -> str:
    if path.startswith("../"):
        # In a folder that serves many roots, `prod/network.tfvars` and `prod/common.tfvars` are both prod's.
        parts = [
            part for part in path.split("/") if part.partition(".")[0] not in {posixpath.basename(folder), *_SHARED}
        ]
        path = "/".join(parts)
    label = _FILLER.sub("", path).strip("-_./")
    if _is_for_the_backend(path):
        label = _STATE.sub("", label)
    return label.removesuffix("/main") if guess_stage(label) else label


def _join_secrets(groups: dict[str, Variant]) -> None:
    """Join `prod.secrets.tfvars` with `prod.tfvars`, whatever they set."""
    for label, group in list(groups.items()):
        owner = _SECRETS.sub("", label).strip("-_./")
        if owner != label and owner in groups and not group.backend_files:
            groups[owner].var_files += groups.pop(label).var_files


def _joined(tree: Tree, folder: str, groups: dict[str, Variant]) -> list[Variant]:
    """Join the parts of one environment, such as `prod/dns.tfvars` and `prod/network.tfvars`."""
    families = defaultdict(list)
    for label in groups:
        if match := re.fullmatch(r"(.+)[/.].+", label):
            families[match[1]].append(label)
    for family in sorted(families, key=len, reverse=True):
        members = [groups[label] for label in (family, *families[family]) if label in groups]
        if len(members) == 1:
            continue
        parts = [member for member in members if _is_a_part(tree, folder, family, member, members)]
        wholes = [member for member in members if member not in parts]
        for part in parts:
            del groups[part.label]
        if not wholes:
            groups[family] = Variant(family)
            wholes = [groups[family]]
        for whole in wholes:
            whole.var_files[:0] = [path for part in parts for path in part.var_files]
    return list(groups.values())


def _is_a_part(tree: Tree, folder: str, family: str, group: Variant, members: list[Variant]) -> bool:
    """Files that set the same variable are alternatives, unless one has a name such as `common`."""
    rest = group.label.removeprefix(family)[1:]
    if group.backend_files or guess_stage(rest):
        return False
    if rest and rest.lower() in _SHARED:
        return True
    rivals = [other for other in members if other is not group and not all(map(_is_shared, other.var_files))]
    names = _variables(tree, folder, group)
    return not any(names & _variables(tree, folder, other) for other in rivals)


def _paired(groups: list[Variant]) -> list[Variant]:
    """Join `production.tfvars` with `prod.tfbackend`."""
    with_vars = [group for group in groups if group.var_files]
    for group in [group for group in groups if not group.var_files]:
        partners = [other for other in with_vars if _same_stage(group.label, other.label)]
        rivals = [other for other in groups if other.backend_files and _same_stage(group.label, other.label)]
        if len(partners) == 1 and len(rivals) == 1:
            partners[0].backend_files = group.backend_files
            groups.remove(group)
    return groups


def _same_stage(one: str, other: str) -> bool:
    return guess_stage(one) is not None and guess_stage(one) == guess_stage(other)


def _settings_files(tree: Tree, folder: str) -> list[str]:
    """Var files and backend configs, relative to the root: in it, below it, or else in a folder above it."""
    paths = [path for path in _files_below(tree, folder) if parent(path) != folder or not _is_automatic(path)]
    paths = _relative(tree, paths, folder)
    for above in list(ancestors(folder))[1:]:
        paths = paths or _relative(tree, _kept_apart(tree, folder, above), folder)
    return paths


def _kept_apart(tree: Tree, root: str, above: str) -> list[str]:
    """A root's files in a folder such as `above/variables`: those that bear its name, or all if it is the only root."""
    settings = _in_settings_folders(tree, above)
    if not settings:
        return []
    if above == parent(root) and _first_roots(tree, above) == [root]:
        return settings
    by_word, shared = _settings_index(tree, above)
    named = by_word.get(posixpath.basename(root), [])
    places = {place for number in named for place in ancestors(parent(settings[number]))}
    numbers = {*named, *(number for place in places for number in shared.get(place, ()))}
    return [settings[number] for number in sorted(numbers)]


@lasting
def _first_roots(tree: Tree, above: str) -> list[str]:
    """Up to two, which tells whether the folder has only one."""
    below = (folder for folder in tree.folders(is_configuration) if above in ancestors(folder))
    return list(islice((folder for folder in below if is_root(tree, folder)), 2))


@per_tree
def _settings_index(tree: Tree, above: str) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """Places in the list of settings: by each word of a path, and those of shared files by their folder."""
    by_word, shared = defaultdict(list), defaultdict(list)
    for number, path in enumerate(_in_settings_folders(tree, above)):
        for word in re.split(r"[/.]", path[0 if above == "." else len(above) :])[1:]:
            by_word[word].append(number)
        if _is_shared(path):
            shared[parent(path)].append(number)
    return by_word, shared


@lasting
def _in_settings_folders(tree: Tree, above: str) -> list[str]:
    folders = [join(above, name) for name in tree.listing(above).folders if SETTINGS_FOLDER.fullmatch(name)]
    found = (path for folder in folders if not is_root(tree, folder) for path in _files_below(tree, folder))
    return [path for path in found if _is_settings(path) or _MAYBE_BACKEND_FILE.fullmatch(path)]


def _relative(tree: Tree, paths: list[str], folder: str) -> list[str]:
    relative = [
        relative_to(path, folder)
        for path in paths
        if _is_settings(path) or (_MAYBE_BACKEND_FILE.fullmatch(path) and places_a_state(tree, path, folder))
    ]
    # Later var files win, so the shared ones go first.
    return sorted((path for path in relative if not is_sample(path)), key=lambda path: not _is_shared(path))


def _is_shared(path: str) -> bool:
    return posixpath.basename(path).partition(".")[0].lower() in _SHARED


def _files_below(tree: Tree, folder: str, depth: int = 3) -> Iterator[str]:
    listing = tree.listing(folder)
    yield from (join(folder, name) for name in listing.files if not name.startswith("."))
    inside = [join(folder, name) for name in listing.folders if depth and not name.startswith(".")]
    # A folder such as `envs` may hold thousands of roots, and one search is cheaper than listing each.
    known = set(tree.folders(is_configuration)) if len(inside) > _MANY_FOLDERS else ()
    for inner in inside:
        if inner not in known and not is_skipped(inner) and not has_configuration(tree, inner):
            yield from _files_below(tree, inner, depth - 1)


def _is_automatic(path: str) -> bool:
    return is_automatic_var_file(posixpath.basename(path))


def _is_settings(path: str) -> bool:
    return bool(_VAR_FILE.fullmatch(path) or _BACKEND_FILE.fullmatch(path))


def is_sample(path: str) -> bool:
    return bool(_SAMPLE.search(path))


def _is_for_the_backend(path: str) -> bool:
    return bool(_BACKEND_FILE.fullmatch(path) or not _VAR_FILE.fullmatch(path))


def _variables(tree: Tree, folder: str, group: Variant) -> set[bytes]:
    try:
        data = b"\n".join(tree.read(join(folder, path)).removeprefix(b"\xef\xbb\xbf") for path in group.var_files)
    except Unreadable:
        return set()
    return set(re.findall(rb'(?m)^[ \t{]*"?([\w-]+)"?[ \t]*[=:]', data))
