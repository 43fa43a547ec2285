"""What one configuration file says about providers, modules, the engine and the backend."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from runners import hcl
from runners.hcl import Text, hcl_json
from runners.result import READING_TYPES
from runners.source.paths import may_name_paths

Block = hcl.Block | hcl_json.Block
Attribute = hcl.Attribute | hcl_json.Value

_ONE_LINE_HEREDOC = re.compile(rb"\s*<<-?([\w-]+)\r?\n[ \t]*(?P<line>[^\\\s][^\\\r\n]*)\r?\n[ \t]*\1\s*")
_RESOURCES = ("resource", "data", "ephemeral")
_STATE_PLACES = ({"bucket", "key"}, {"bucket", "prefix"}, {"container_name", "key", "storage_account_name"})


class Form(StrEnum):
    REQUIRED_PROVIDER = "required_provider"
    PROVIDER_BLOCK = "provider_block"
    RESOURCE = "resource"  # implies a provider
    MODULE = "module"
    REQUIRED_VERSION = "required_version"


@dataclass(frozen=True, slots=True)
class Declaration:
    form: Form
    name: str  # a provider's local name, or a module call's label
    line: int
    source: Text | None = None
    version: Text | None = None
    computed: bool = False  # the source or the version is an expression, as OpenTofu allows


@dataclass(frozen=True, slots=True)
class Backend:
    type: str  # "cloud" for a cloud block
    line: int
    complete: bool  # it says where the state is, so only workspaces can tell two environments apart
    workspaces: bool  # it is set up for several workspaces
    names_workspace: bool = False  # it names its only workspace in HCP Terraform

    @property
    def is_service(self) -> bool:
        """True for HCP Terraform and Terraform Enterprise."""
        return self.type in ("cloud", "remote")


@dataclass(frozen=True, slots=True)
class Declarations:
    file: str
    entries: list[Declaration] = field(default_factory=list)
    backend: Backend | None = None
    uses_workspace: bool = False
    uses_tofu: bool = False  # Terraform could not load it
    may_name_paths: bool = True
    error: hcl.Unreadable | None = None
    may_read_states: bool = False
    sensitive_outputs: tuple[str, ...] = ()

    def named(self, file: str) -> "Declarations":
        flags = self.uses_workspace, self.uses_tofu, self.may_name_paths
        of_states = self.may_read_states, self.sensitive_outputs
        return Declarations(file, self.entries, self.backend, *flags, self.error, *of_states)


def declarations(data: bytes, name: str, *, is_json: bool = False, shape: bytes | None = None) -> Declarations:
    document: Block = hcl_json.parse(data, name, shape=shape) if is_json else hcl.parse(data, name, shape=shape)
    # A template may hold only the inside of a `terraform` block.
    entries = list(_requirements(document)) if shape else []
    backend, uses_tofu = None, False
    implied: dict[str, Declaration] = {}
    for block in document.blocks("terraform", "provider", "module", *_RESOURCES):
        if block.type == "terraform":
            entries += _requirements(block)
            backend = next(map(_backend, block.blocks("backend", "cloud")), backend)
            uses_tofu |= bool(block.blocks("encryption"))
        elif block.labels and block.type in _RESOURCES:
            provider = _provider_of(block)
            implied.setdefault(provider, Declaration(Form.RESOURCE, provider, block.line))
        elif block.labels:
            form = Form.MODULE if block.type == "module" else Form.PROVIDER_BLOCK
            wanted = ("source", "version") if form is Form.MODULE else ("version",)
            strings = {key: _string(value) for key, value in block.attributes.items() if key in wanted}
            entries.append(_declaration(form, block.labels[0], block.line, strings))
    entries += implied.values()
    uses_workspace = b"terraform.workspace" in data
    flags = uses_workspace, uses_tofu, may_name_paths(data)
    may_read_states = any(kind.encode() in data for kind in READING_TYPES)
    outputs = document.blocks("output") if b"sensitive" in data else ()
    sensitive = tuple(block.labels[0] for block in outputs if block.labels and _is_sensitive(block))
    return Declarations(name, entries, backend, *flags, may_read_states=may_read_states, sensitive_outputs=sensitive)


def _is_sensitive(output: Block) -> bool:
    mark = output.attributes.get("sensitive")
    return mark is not None and (mark.token if isinstance(mark, hcl_json.Value) else mark.text.strip()) != "false"


def _requirements(terraform: Block) -> Iterator[Declaration]:
    if version := terraform.attributes.get("required_version"):
        yield _declaration(Form.REQUIRED_VERSION, "", version.line, {"version": _string(version)})
    for block in terraform.blocks("required_providers"):
        for name, value in block.attributes.items():
            strings = {key: _string(item) for key, item in value.items.items() if key in ("source", "version")}
            strings = {"version": value.string} if value.string else strings
            yield _declaration(Form.REQUIRED_PROVIDER, name, value.line, strings)


def _string(attribute: Attribute) -> Text | None:
    if isinstance(attribute, hcl_json.Value):
        return attribute.string
    return attribute.string or _heredoc_line(attribute)


def _heredoc_line(attribute: hcl.Attribute) -> Text | None:
    source, node = attribute.source, attribute.expression
    heredoc = _ONE_LINE_HEREDOC.fullmatch(source.data, node.start_byte, node.end_byte)
    if heredoc is None:
        return None
    return Text(heredoc["line"].decode(errors="replace"), *heredoc.span("line"), source.line(heredoc.start("line")))


def _declaration(form: Form, name: str, line: int, strings: dict[str, Text | None]) -> Declaration:
    # JSON and templates hold their expressions inside strings.
    literal = {key: text for key, text in strings.items() if text and not re.search(r"[$%{]\{", text.value)}
    return Declaration(form, name, line, literal.get("source"), literal.get("version"), len(literal) < len(strings))


def _provider_of(resource: Block) -> str:
    # Most resources name no provider, and listing their attributes is a large part of a scan.
    may_name = isinstance(resource, hcl_json.Block) or b"provider" in (resource.node.text or b"")
    chosen = resource.attributes.get("provider") if may_name else None
    if chosen and chosen.string:
        return chosen.string.value.partition(".")[0]
    if isinstance(chosen, hcl.Attribute):
        return re.split(r"[.\[]", chosen.text.strip())[0]
    return resource.labels[0].partition("_")[0]


def _backend(block: Block) -> Backend:
    kind = block.labels[0] if block.labels else block.type
    given = {name for name, value in block.attributes.items() if value.string and value.string.value}
    complete = (kind == "local" and "path" in given) or any(place <= given for place in _STATE_PLACES)
    mapping = {name for inner in block.blocks("workspaces") for name in inner.attributes}
    selects = bool({"tags", "prefix"} & mapping) or "workspace_key_prefix" in given
    return Backend(kind, block.line, complete, selects, "name" in mapping)
