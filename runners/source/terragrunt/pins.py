"""A unit's pins: the refs of its sources, its version constraints, and those in the modules that it runs."""

import re
from collections.abc import Mapping
from dataclasses import replace

from runners.source.addresses import OWN_REPOSITORY, ModuleSource, SourceKind
from runners.source.modules import Module, Pin
from runners.source.patterns import ANYTHING
from runners.source.terragrunt.pin_places import known_source, placed, with_unknown_version, without_defaults
from runners.source.terragrunt.sources import is_remote
from runners.source.terragrunt.unit import TOP, Unit
from runners.source.terragrunt.values import Unknown, blocks_in, member, options
from runners.source.terragrunt.working_folder import Folder, working_folder
from runners.source.tree import Problem, ProblemKind, Tree, join
from runners.source.written import Written
from runners.spec import UpgradeKind

_GIT_FOLDER = re.compile(rf"git::(?:file://)?(?P<folder>(?:\.|{TOP})(?:(?!//)[^?])*)")


def unit_pins(unit: Unit) -> list[Pin]:
    """Those that Terragrunt itself reads."""
    engine = _constraint_pins(unit, UpgradeKind.ENGINE, "terraform", unit.terraform_version_constraint)
    terragrunt = _constraint_pins(unit, UpgradeKind.TERRAGRUNT, "terragrunt", unit.terragrunt_version_constraint)
    return [*stack_pins(unit), *source_pins(unit), *engine, *terragrunt]


def unit_modules(tree: Tree, unit: Unit, engine: str | None = None) -> list[Module]:
    """The repository's part of the working folder, with `unit_pins`, then the local modules that it calls."""
    own = [Folder(tree, folder) for folder in (unit.kept_folder, unit.folder) if folder]
    starts = [[Folder(tree, module.folder), *own] for module in unit.local_modules] or [own]
    folders = [working_folder(tree, unit, copied, engine) for copied in starts]
    modules = [module for folder in folders for module in folder.own]
    modules[0].pins[:0] = unit_pins(unit)
    if not unit.errors:  # which say why
        modules[0].computed.extend([*unknown_parts(unit), *absent_modules(tree, unit)])
    return modules


def stack_pins(unit: Unit) -> list[Pin]:
    """The refs of the catalogs that a stack takes the unit from."""
    pins = (source_pin(unit, written) for written in unit.stack_sources)
    return without_defaults(pin for pin in pins if pin and _has_releases(pin))


def source_pins(unit: Unit) -> list[Pin]:
    """The ref of the unit's module. There are several if a condition cannot be known."""
    pins = [pin for written in unit.sources if (pin := source_pin(unit, written)) and _has_releases(pin)]
    whole = next((written.unknown for written in unit.sources if written.text == ANYTHING), None)
    if whole:  # the others are its defaults
        pins = [with_unknown_version(pin, whole) for pin in pins]
    return without_defaults(pins)


def overridden_pins(unit: Unit) -> list[Pin]:
    """The refs that its includes give, where it has a source of its own."""
    pins = source_pins(replace(unit, sources=unit.overridden_sources))
    return [pin for pin in pins if not pin.computed]


def source_pin(unit: Unit, written: Written) -> Pin | None:
    """The call of a remote source, which may be an archive with no version. None if it is local or not known."""
    source = _source(unit, written.text) if is_remote(written) else None
    if source is None:
        return None
    first = written.pieces[0]
    pin = Pin(
        kind=UpgradeKind.MODULE,
        source=source.package,
        constraint=source.written_ref,
        file=first.source.name,
        line=first.line,
        module=source,
    )
    if source.kind is SourceKind.GIT:
        return placed(pin, written)
    if source.kind is SourceKind.OTHER:
        return replace(pin, address=written.text, computed=bool(written.unknown))
    version = written.part(*source.ref_span)
    if version.text:
        return placed(replace(pin, constraint=version.text), version)
    return with_unknown_version(pin, written.unknown) if written.unknown else pin


def unknown_parts(unit: Unit) -> list[Problem]:
    """The sources, `generate` blocks and hooks that Lockstep cannot see through, so that they may hold any pin."""
    problems = list(unit.source_hooks)
    for _, block in blocks_in(member(unit.settings, "generate")):
        if isinstance(block, Unknown):
            message = f"A unit may generate pins that are not read, since {block.reason}."
            problems.append(block.place.problem(message, ProblemKind.UNREAD_PIN))
    for generated in unit.generated:
        if generated.name.endswith(ANYTHING):
            message = "This generated file has no known name, so no pin in it is read."
            problems.append(Problem(generated.file, generated.line, message, ProblemKind.UNREAD_PIN))
    for written in (*unit.stack_sources, *unit.sources):
        is_known = source_pin(unit, written) if is_remote(written) else not written.unknown
        if not is_known:
            piece = written.unknown or written.pieces[0]
            reason = piece.unknown or "it is a path that leads out of the repository"
            message = f"A unit's source may hold a pin that is not read or edited, since {reason}."
            problems.append(Problem(piece.source.name, piece.line, message, ProblemKind.UNREAD_PIN))
    return problems


def absent_modules(tree: Tree, unit: Unit) -> list[Problem]:
    """The local sources that the tree does not hold, as in a submodule or above its top."""
    local = [written.pieces[-1] for written in unit.sources if not is_remote(written) and not written.unknown]
    if len(local) == sum(bool(tree.listing(module.folder).files) for module in unit.local_modules):
        return []
    message = "This source is not among the repository's files, so no pin in it is read or edited."
    return [Problem(piece.source.name, piece.line, message, ProblemKind.UNREAD_PIN) for piece in local[:1]]


def _source(unit: Unit, text: str) -> ModuleSource | None:
    folder = _GIT_FOLDER.match(text)
    if folder is None:
        return known_source(text)
    if join(f"{TOP}/{unit.path}", folder["folder"]) != TOP:
        return None
    # A path that leads to the top of the checkout names the repository itself, from any unit.
    renamed = f"git::{OWN_REPOSITORY}{text[folder.end() :]}"
    source, shift = known_source(renamed), len(text) - len(renamed)
    if source is None or source.ref_span == (0, 0):
        return source
    return replace(source, ref_span=(source.ref_span[0] + shift, source.ref_span[1] + shift))


def _has_releases(pin: Pin) -> bool:
    return pin.module is not None and pin.module.kind is not SourceKind.OTHER


def _constraint_pins(unit: Unit, kind: UpgradeKind, tool: str, alternatives: tuple[Written, ...]) -> list[Pin]:
    # An include that cannot be read leaves every setting unknown, though no file that was read has this one.
    if not any(isinstance(each, Mapping) and f"{tool}_version_constraint" in each for each in options(unit.settings)):
        return []
    pins = (placed(Pin(kind=kind, source=tool, constraint=each.text, file="", line=0), each) for each in alternatives)
    return without_defaults(pins)
