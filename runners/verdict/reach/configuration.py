"""One side's modules as the engine reads them: every file of a folder, with overrides merged in."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runners import hcl
from runners.plans.addresses import BlockAddress, module_address
from runners.source import overrides
from runners.source.module_files import (
    is_automatic_var_file,
    is_configuration,
    is_override,
    loaded_by,
    read_configuration,
)
from runners.source.tree import Tree

ModulePath = tuple[str, ...]  # the names of the calls that lead to a module
_PREFIXES = {"variable": "var.", "resource": ""}


class CannotProve(Exception):
    """Source that cannot be followed. The message completes "cannot prove it unchanged: …"."""


@dataclass(frozen=True, kw_only=True)
class SideOnDisk:
    checkout: Path
    root: Path
    modules: Mapping[str, Path] = field(default_factory=dict)  # by the engine's key, such as "app.network"
    engine: str = "terraform"
    var_files: tuple[str, ...] = ()
    planned_at: Path | None = None  # where the checkout lay while it was planned, which `path.cwd` brings into values
    repository: Tree | None = None  # all of its files, where the checkout may hold only some
    package: Path | None = None  # the folder in the checkout that the root was fetched or copied into
    # The environment variables that the side's own files set, which may differ between the sides.
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Body:
    type: str
    labels: tuple[str, ...]
    attributes: dict[str, hcl.Attribute]
    blocks: tuple["Body", ...] = ()

    @classmethod
    def of(cls, block: hcl.Block) -> "Body":
        return cls(block.type, block.labels, block.attributes, tuple(map(cls.of, block.blocks())))

    @property
    def generates(self) -> str:
        """The type of the block, or of the blocks that a `dynamic` one stands for."""
        return self.labels[0] if self.type == "dynamic" and self.labels else self.type

    @property
    def repeats(self) -> bool:
        return "count" in self.attributes or "for_each" in self.attributes

    def only(self, *names: str) -> "Body":
        return Body(self.type, self.labels, {name: self.attributes[name] for name in names if name in self.attributes})

    def without(self, *names: str) -> "Body":
        kept = {name: attribute for name, attribute in self.attributes.items() if name not in names}
        return Body(self.type, self.labels, kept, tuple(block for block in self.blocks if block.type not in names))


@dataclass(frozen=True)
class Module:
    folder: Path
    declared: dict[str, Body]  # by the name that a reference uses: var.x, local.x, module.x, data.t.x, t.x and so on
    removed: list[Body]
    provider_types: dict[str, str]  # by local name
    encryption: list[Body] = field(default_factory=list)  # OpenTofu's blocks


class Configuration:
    def __init__(self, tree: SideOnDisk) -> None:
        self.tree = tree
        self._loaded: dict[Path, Module | hcl.Unreadable] = {}

    def paths(self) -> list[ModulePath]:
        return [(), *(tuple(key.split(".")) for key in self.tree.modules if key)]

    def has(self, path: ModulePath) -> bool:
        """Whether the source calls this module. `init` leaves modules behind that are no longer called."""
        return not path or (self.has(path[:-1]) and f"module.{path[-1]}" in self.module(path[:-1]).declared)

    def block(self, address: BlockAddress) -> Body | None:
        return self.module(address.module).declared.get(address.name) if self.has(address.module) else None

    def module(self, path: ModulePath) -> Module:
        folder = self.tree.modules.get(".".join(path)) if path else self.tree.root
        if folder is None or (folder not in self._loaded and not folder.is_dir()):
            raise CannotProve(f"the source of {module_address(path)} was not found")
        if folder not in self._loaded:
            try:
                self._loaded[folder] = _load(folder, self.tree.engine)
            except hcl.Unreadable as error:
                self._loaded[folder] = error
        module = self._loaded[folder]
        if isinstance(module, hcl.Unreadable):
            place = module_address(path) or "the root"
            raise CannotProve(f"line {module.line} of {module.file} in {place} could not be parsed")
        return module

    def variable_files(self) -> list[Path]:
        root = self.tree.root
        found = [file for file in sorted(root.glob("*")) if is_automatic_var_file(file.name)]
        return [file for file in (*found, *(root / name for name in self.tree.var_files)) if file.is_file()]


def _load(folder: Path, engine: str) -> Module:
    removed: list[Body] = []
    encryption: list[Body] = []
    declared: dict[str, list[tuple[str, Body]]] = defaultdict(list)
    requirements: list[overrides.Setting[hcl.Attribute]] = []
    sources = (entry for entry in folder.iterdir() if is_configuration(entry.name))  # another may be a placeholder
    for file in loaded_by(engine, [entry.name for entry in sources if not entry.is_dir()]):
        for body in map(Body.of, read_configuration(folder / file).blocks()):
            if body.type == "removed":
                removed.append(body)
            elif body.type == "terraform":
                requirements += (overrides.Setting(file, each.name, each) for each in _requirements(body))
                encryption += (block for block in body.blocks if block.type == "encryption")
            for name, declaration in _declarations(body):
                declared[name].append((file, declaration))
    merged = {name: _merged(bodies) for name, bodies in declared.items()}
    return Module(folder, merged, removed, dict(_provider_types(requirements)), encryption)


def _merged(bodies: list[tuple[str, Body]]) -> Body:
    """One declaration, from each file that has a part of it."""
    (_, first), *others = bodies
    if not others:
        return first
    attributes: list[overrides.Setting[hcl.Attribute]] = []
    blocks: list[overrides.Setting[Body]] = []
    for file, body in bodies:
        attributes += (overrides.Setting(file, name, attribute) for name, attribute in body.attributes.items())
        # `lifecycle` is merged argument by argument, so every version still counts.
        replaced = {(file, block.generates) for block in body.blocks if block.type != "lifecycle"}
        blocks = [each for each in blocks if (each.file, each.key) not in replaced]  # a file may override twice
        for block in body.blocks:
            blocks.append(overrides.Setting(file, file if block.type == "lifecycle" else block.generates, block))
    by_name = {str(setting.key): setting.value for setting in overrides.in_force(attributes)}
    nested = [setting.value for setting in overrides.in_force(blocks)]
    if first.type == "variable" and any(is_override(file) and "type" in body.attributes for file, body in bodies):
        # The engine keeps the first type's `optional` defaults, and converts a default by each type in turn.
        nested += (body.only("type", "default") for _, body in bodies)
    return Body(first.type, first.labels, by_name, tuple(nested))


def _declarations(body: Body) -> Iterator[tuple[str, Body]]:
    if body.type == "locals":
        for name, attribute in body.attributes.items():
            yield f"local.{name}", Body("local", (name,), {"value": attribute})
    elif body.labels:
        name = _PREFIXES.get(body.type, f"{body.type}.") + ".".join(body.labels)
        if body.type == "provider" and (alias := body.attributes.get("alias")):
            name += "." + alias.text.strip('"')
        yield name, body
        if body.type == "check":
            yield from ((f"data.{'.'.join(inner.labels)}", inner) for inner in body.blocks if inner.type == "data")


def _requirements(terraform: Body) -> Iterator[hcl.Attribute]:
    for block in terraform.blocks:
        if block.type == "required_providers":
            yield from block.attributes.values()


def _provider_types(requirements: list[overrides.Setting[hcl.Attribute]]) -> Iterator[tuple[str, str]]:
    for _, _, requirement in overrides.in_force(requirements):
        if (source := requirement.items.get("source")) and source.string:
            yield requirement.name, source.string.value.rpartition("/")[2].lower()
