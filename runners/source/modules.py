"""A module folder's pins, and the local modules that it calls."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from runners.errors import RunnerError
from runners.hcl import Text, Unreadable
from runners.source import overrides
from runners.source.addresses import ModuleSource, SourceKind, module_source, provider_source
from runners.source.declarations import Backend, Declaration, Declarations, Form
from runners.source.memory import per_tree
from runners.source.module_files import is_configuration, is_tofu, load_order, loaded_by
from runners.source.tree import BadLink, Problem, ProblemKind, Tree, ancestors, join
from runners.spec import UpgradeKind


@dataclass(frozen=True, slots=True)
class Span:
    """Where a piece of a string is written."""

    text: str
    file: str
    start: int  # in bytes
    verbatim: bool  # the file has exactly this text there


@dataclass(frozen=True, kw_only=True, slots=True)
class Pin:
    kind: UpgradeKind
    source: str
    constraint: str  # a git module's ref; empty where nothing is pinned
    file: str
    line: int
    locked: str | None = None
    hashes: tuple[str, ...] = ()
    name: str = ""  # a provider's local name, or a module call's label
    address: str = ""  # a provider's source as written, where a default host may be spelled out
    computed: bool = False  # the constraint is an expression, so its value is not known
    module: ModuleSource | None = field(default=None, repr=False)
    text: Text | None = field(default=None, repr=False)  # the string that holds the constraint or the ref
    spans: tuple[Span, ...] = field(default=(), repr=False)  # the pieces of `text`, if Terragrunt puts it together
    obstacle: str = ""  # why Lockstep cannot edit it


@dataclass(frozen=True, slots=True)
class Module:
    folder: str
    files: dict[str, Declarations]  # by name in the folder
    pins: list[Pin] = field(default_factory=list)
    implied: list[Pin] = field(default_factory=list)  # providers that are used here with no requirement
    calls: list[str] = field(default_factory=list)  # local modules' folders, before symlinks are resolved
    problems: list[Problem] = field(default_factory=list)
    computed: list[Problem] = field(default_factory=list)  # sources that are expressions

    @property
    def backend_file(self) -> Declarations | None:
        """The file whose backend is in force. An override file replaces the whole block."""
        files = (self.files[name] for name in sorted(self.files, key=load_order, reverse=True))
        return next((file for file in files if file.backend), None)

    @property
    def backend(self) -> Backend | None:
        return file.backend if (file := self.backend_file) else None


def load(tree: Tree, folder: str, engine: str | None = None) -> Module:
    """With an engine's name, only what is in force for it; otherwise also what is overridden or for the other one."""
    return _load(tree, folder, engine)


def has_configuration(tree: Tree, folder: str) -> bool:
    """Whether `load` would find a file, without reading any."""
    return any(map(is_configuration, tree.listing(folder).files))


@per_tree
def _load(tree: Tree, folder: str, engine: str | None) -> Module:
    names = sorted(loaded_by(engine, tree.listing(folder).files))
    files = {name: tree.declarations(join(folder, name)) for name in names}
    module = assemble(folder, files, in_force=engine is not None)
    module.problems.extend(_bad_calls(tree, module))
    return module


def closure(tree: Tree, folder: str, engine: str | None = None) -> list[Module]:
    """The module in `folder`, then every local module that it reaches."""
    found = {folder: load(tree, folder, engine)}
    pending = list(found.values())
    for module in pending:
        for called in called_folders(tree, module):
            if called not in found:
                found[called] = load(tree, called, engine)
                pending.append(found[called])
    return pending


def called_folders(tree: Tree, module: Module) -> Iterator[str]:
    for call in module.calls:
        try:
            yield tree.resolve(call)
        except BadLink:
            continue  # it is among the module's problems


def assemble(folder: str, files: Mapping[str, Declarations], *, in_force: bool = False) -> Module:
    module = Module(folder, dict(files))
    module.problems.extend(Problem.of(file.error) for file in files.values() if file.error)
    settings = overrides.in_force(_settings(files))
    # A local name or a module call can get its source in one file and its version in another.
    sources = {_key(s.value): s.value.source for s in settings if s.key == (_key(s.value), "source")}
    versioned = {_key(s.value) for s in settings if s.key == (_key(s.value), "version")}
    live = {
        (s.file, s.value) for s in settings if s.key == (_key(s.value), "version") or _key(s.value) not in versioned
    }
    for name in sorted(files, key=load_order):
        for entry in files[name].entries:
            if in_force and (_key(entry) in sources or _key(entry) in versioned):
                if (name, entry) not in live:
                    continue
                entry = replace(entry, source=sources.get(_key(entry)))
            try:
                _add(module, files[name].file, entry, sources)
            except RunnerError as error:
                module.problems.append(Problem(files[name].file, entry.line, str(error)))
    return module


def _key(entry: Declaration) -> tuple[Form, str]:
    return entry.form, entry.name


def _settings(files: Mapping[str, Declarations]) -> Iterator[overrides.Setting[Declaration]]:
    for name, file in files.items():
        for entry in file.entries:
            is_replaced_whole = entry.form is Form.REQUIRED_PROVIDER
            for argument, text in ("source", entry.source), ("version", entry.version):
                if text or is_replaced_whole:
                    yield overrides.Setting(name, (_key(entry), argument), entry)


def _add(module: Module, file: str, entry: Declaration, sources: dict[tuple[Form, str], Text | None]) -> None:
    if entry.form is Form.REQUIRED_VERSION:
        module.pins.append(_pin(UpgradeKind.ENGINE, "tofu" if is_tofu(file) else "terraform", file, entry))
    elif entry.form is Form.MODULE:
        inherited = sources.get((Form.MODULE, entry.name)) if entry.version else None
        _add_call(module, file, entry, entry.source or inherited)
    elif entry.form is Form.REQUIRED_PROVIDER and entry.computed and not entry.source and entry.version:
        module.computed.append(Problem(file, entry.line, f"The source of provider {entry.name} is an expression."))
    else:
        required = entry.form is Form.REQUIRED_PROVIDER
        written = entry.source if required else sources.get((Form.REQUIRED_PROVIDER, entry.name))
        address = written.value if written else entry.name
        if address not in ("terraform", "terraform.io/builtin/terraform"):
            pin = _pin(UpgradeKind.PROVIDER, provider_source(address), file, entry, address)
            (module.pins if required or entry.version else module.implied).append(pin)


def _add_call(module: Module, file: str, entry: Declaration, written: Text | None) -> None:
    if written is None:
        if entry.computed:
            message = f"The source of module {entry.name} is an expression, so its pin is not read or edited."
            module.computed.append(Problem(file, entry.line, message, ProblemKind.UNREAD_PIN))
        return
    source = module_source(written.value)
    if source.kind is SourceKind.LOCAL:
        module.calls.append(join(module.folder, source.package))
    elif source.kind is not SourceKind.OTHER:
        module.pins.append(_pin(UpgradeKind.MODULE, source.package, file, entry, module=source))


def _pin(
    kind: UpgradeKind, source: str, file: str, entry: Declaration, address: str = "", module: ModuleSource | None = None
) -> Pin:
    is_git = module is not None and module.kind is SourceKind.GIT
    text = entry.source if is_git else entry.version
    return Pin(
        kind=kind,
        source=source,
        constraint=module.written_ref if module and is_git else text.value if text else "",
        file=file,
        line=text.line if text else entry.line,
        name=entry.name,
        address=address,
        computed=entry.computed and not text,
        module=module,
        text=text,
    )


def _bad_calls(tree: Tree, module: Module) -> Iterator[Problem]:
    for file in module.files.values():
        for entry in file.entries:
            if entry.form is not Form.MODULE or not entry.source or not entry.source.value.startswith("."):
                continue
            call = f"The source of module {entry.name}, {entry.source.value},"
            try:
                folder = tree.resolve(join(module.folder, entry.source.value.replace("\\", "/")))
                if not tree.is_folder(folder) and _is_in_submodule(tree, folder):
                    yield Problem(file.file, entry.source.line, f"{call} is in a submodule, whose pins are not edited.")
                elif not tree.is_folder(folder):
                    yield Problem(file.file, entry.source.line, f"{call} is not a folder. Correct the path.")
            except BadLink as error:
                yield Problem(file.file, entry.source.line, f"{call} {error.reason}")


def _is_in_submodule(tree: Tree, folder: str) -> bool:
    try:
        paths = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", tree.read(".gitmodules").decode(errors="replace"))
    except Unreadable:
        return False
    return not set(paths).isdisjoint(ancestors(folder))
