"""The states whose outputs an environment reads, found without running anything."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from runners import hcl
from runners.result import READING_TYPES, StateRead
from runners.source.memory import lasting
from runners.source.module_values import RootValues, blocks_of, instances
from runners.source.modules import closure
from runners.source.state_places import EXPRESSION, NotPlaced, place_of, unit_key
from runners.source.terragrunt.evaluation import Scope, evaluate
from runners.source.terragrunt.generated import generated_configuration
from runners.source.terragrunt.layout import is_unit_path
from runners.source.terragrunt.loading import load_unit
from runners.source.terragrunt.terms import Body, Literal
from runners.source.terragrunt.unit import TOP, Unit
from runners.source.terragrunt.values import Doubt, Place, Value, cause_in, member, options, text_of
from runners.source.tree import Tree, join, relative_to
from runners.source.written import Written

_NOT_INPUTS = ("source", "version", "count", "for_each", "providers", "depends_on")
_READING_BLOCK = re.compile(rf'^\s*data\s+"?({"|".join(READING_TYPES)})"?\s+"?([\w-]+)', re.MULTILINE)


def state_reads(
    tree: Tree, path: str, workspace: str, var_files: Iterable[str], supplied: Collection[str] = ()
) -> list[StateRead]:
    """`supplied` names the variables that a run gets as `TF_VAR_`. A read that is not resolved says why."""
    return _state_reads(tree, path, workspace, " ".join(sorted(supplied)), *var_files)


@lasting
def _state_reads(tree: Tree, path: str, workspace: str, supplied: str, *var_files: str) -> list[StateRead]:
    found: list[StateRead] = []
    try:
        folder = tree.resolve(path)
        roots, inputs = [folder], None
        if is_unit_path(tree, folder):
            unit = load_unit(tree, folder)
            found += *_dependencies(unit), *_generated(unit)
            # Terragrunt copies the unit's own files in beside those of its source.
            roots = [*(module.folder for module in unit.local_modules if unit.sources), unit.folder]
            inputs = member(unit.settings, "inputs")
        for root in roots:
            if root and _leads_to_a_read(tree, root):
                values = RootValues(tree, root, workspace)
                given = values.given(var_files, supplied.split(), inputs)
                found += _Walk(tree, values, root).reads(root, given, "", (root,))
    except hcl.Unreadable as error:
        found.append(StateRead(address="", file=error.file, line=error.line, problem=f"The file {error.reason}"))
    except RecursionError:
        found.append(StateRead(address="", file=path, problem="Its locals are too deeply nested to work out."))
    return list(dict.fromkeys(found))


def _dependencies(unit: Unit) -> Iterator[StateRead]:
    for each in unit.dependencies:
        if each.name:  # an entry of `dependencies` only orders the applies
            yield StateRead(
                address=f"dependency.{each.name}",
                key=unit_key(each.path) if each.path else "",
                place=f"unit: {each.path}" if each.path else "",
                file=each.file,
                line=each.line,
                problem="" if each.path else "Its config_path is outside the repository, or known only in a run.",
            )


def _generated(unit: Unit) -> Iterator[StateRead]:
    for file, text in generated_configuration(unit):
        for kind, name in _READING_BLOCK.findall(text.decode(errors="replace")):
            yield StateRead(address=f"data.{kind}.{name}", file=file.name, problem="It is in a generated file.")


@lasting
def _leads_to_a_read(tree: Tree, folder: str) -> bool:
    """Most modules read no state, and are not parsed again."""
    return any(file.may_read_states for module in closure(tree, folder) for file in module.files.values())


class _Walk:
    def __init__(self, tree: Tree, values: RootValues, root: str) -> None:
        self._tree, self._values, self._root = tree, values, root

    def reads(self, folder: str, given: Value, prefix: str, callers: tuple[str, ...]) -> Iterator[StateRead]:
        blocks = blocks_of(self._tree, folder)
        scope = self._values.scope(folder, given, Place(hcl.Source(folder, b""), 0))
        for (kind, name), block in blocks.data.items():
            if kind in READING_TYPES:
                for instance in instances(block, scope):
                    yield from self._of_instance(f"{prefix}data.{kind}.{name}", kind, block, instance)
        for name, block in blocks.calls.items():
            called = self._called(folder, block)
            if called is None or called in callers or not _leads_to_a_read(self._tree, called):
                continue
            arguments = Body(block.place, {key: term for key, term in block.members.items() if key not in _NOT_INPUTS})
            for instance in instances(block, scope):
                yield from self.reads(
                    called, evaluate(arguments, instance), f"{prefix}module.{name}.", (*callers, called)
                )

    def _called(self, folder: str, block: Body) -> str | None:
        source = block.members.get("source")
        text = source.value.text if isinstance(source, Literal) and isinstance(source.value, Written) else ""
        text = text.replace("\\", "/")
        return self._tree.resolve(join(folder, text)) if text.startswith(("./", "../")) else None

    def _of_instance(self, address: str, kind: str, block: Body, scope: Scope) -> Iterator[StateRead]:
        source = block.place.source
        line = 0 if source.name.endswith(".json") else source.line(block.place.start)  # JSON is read respelt
        read = StateRead(address=address, file=source.name, line=line)
        wanted = ("backend", "config", "workspace", "organization")
        settings = {name: evaluate(term, scope) for name, term in block.members.items() if name in wanted}
        for config in options(settings.get("config")):
            yield resolved(read, kind, settings | {"config": config}, self._root)


def resolved(read: StateRead, kind: str, settings: Mapping[str, Value], root: str) -> StateRead:
    """The read with its place, or with why it has none. `settings` are the data source's arguments."""
    named: dict[str, Value] = {"backend": settings.get("backend"), "workspace": settings.get("workspace") or "default"}
    config = settings.get("config") or {}
    if kind == "tfe_outputs":
        named = {"backend": "remote", "workspace": "default"}
        config = {"organization": settings.get("organization"), "name": settings.get("workspace")}
    for name, value in named.items():
        if EXPRESSION in (_text(value, root) or EXPRESSION):
            return replace(read, problem=_why(name, value))
    if cause_in(config) or not isinstance(config, Mapping):
        return replace(read, problem=_why("config", config))
    workspaces = config.get("workspaces") or {}
    workspaces = workspaces[0] if isinstance(workspaces, list) else workspaces
    arguments = {**config, **(workspaces if isinstance(workspaces, Mapping) else {"name": workspaces})}
    backend, workspace = _text(named["backend"], root), _text(named["workspace"], root)
    try:
        place = place_of(backend, {name: _text(value, root) for name, value in arguments.items()}, workspace, root)
    except NotPlaced as error:
        if not error.argument:
            return replace(read, problem="Lockstep does not know where its backend keeps a state.")
        return replace(read, problem=_why(error.argument, arguments.get(error.argument)))
    return replace(read, key=place.key, place=place.shown)


def _text(value: Value, root: str) -> str:
    try:
        text = value if isinstance(value, str) else "" if value is None else text_of(value)
    except Doubt:
        return EXPRESSION
    return relative_to(text.removeprefix(f"{TOP}/"), root) if text.startswith(f"{TOP}/") else text


def _why(argument: str, value: Value) -> str:
    cause = cause_in(value)
    return f"Its {argument} is not known: {cause.reason}." if cause else f"It names no {argument}."
