"""Arguments that a provider no longer takes."""

import re
from collections.abc import Iterator, Sequence

from runners.diagnosis.advice import ArgumentEdit, Kind
from runners.diagnosis.editing import nested_name
from runners.diagnosis.leads import Lead, lead
from runners.diagnosis.sources import Source
from runners.engine.diagnostics import Diagnostic
from runners.source import hcl

# A diagnostic has no code, so its summary stands for one. These are the engines' and the two plugin SDKs'.
_REMOVED = re.compile(r"Unsupported (argument|block type)", re.IGNORECASE)
_READ_ONLY = re.compile(
    r"Read-Only Attribute|unconfigurable attribute|Computed attributes? cannot be set|Invalid or unknown key",
    re.IGNORECASE,
)
_ENGINES_OWN = {"lifecycle", "provisioner", "connection"}


def argument_leads(source: Source, errors: Sequence[Diagnostic]) -> Iterator[Lead]:
    for error in errors:
        read_only = _READ_ONLY.search(error.summary)
        file = source.parse(error.file) if error.file and (read_only or _REMOVED.search(error.summary)) else None
        for block in file.blocks("resource", "data", "provider") if file else ():
            path = _path_to(block, error.line) if block.labels and _spans(block, error.line) else ()
            if not path or path[0] in _ENGINES_OWN:
                continue
            place = source.place(error.file, error.line)
            name = ".".join(block.labels if block.type == "resource" else (block.type, *block.labels))
            refusal = "is read-only in" if read_only else "is not accepted by"
            message = f"{name} sets {'.'.join(path)} at {place}, which {refusal} the provider after the upgrade."
            if not place.editable:
                message += " That file is a module's own, so the module and the provider must move together."
            edit = ArgumentEdit(block=block.type, subject=block.labels[0], within=path[:-1], name=path[-1])
            yield lead(Kind.PROVIDER_ARGUMENT, message, place, said=[error], edits=[edit] if place.editable else [])


def _spans(block: hcl.Block, line: int) -> bool:
    return block.line <= line <= block.source.line(block.node.end_byte - 1)


def _path_to(block: hcl.Block, line: int) -> tuple[str, ...]:
    """The argument or nested block that starts on the line, after the blocks that lead to it."""
    for name, attribute in block.attributes.items():
        if attribute.line == line:
            return (name,)
    for inner in block.blocks():
        if inner.line == line:
            return (nested_name(inner),)
        bodies = inner.blocks("content") if inner.type == "dynamic" else [inner]
        for body in (body for body in bodies if _spans(body, line)):
            if path := _path_to(body, line):
                return nested_name(inner), *path
    return ()
