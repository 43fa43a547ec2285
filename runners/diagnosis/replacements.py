"""Which attribute forces a replacement, and what set it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from runners import hcl
from runners.diagnosis.advice import Kind
from runners.diagnosis.leads import Lead, lead, some
from runners.diagnosis.places import Place
from runners.diagnosis.sources import Source
from runners.engine.diagnostics import Diagnostic
from runners.plans.addresses import KEY, BlockAddress, block_of, module_address
from runners.plans.values import UNKNOWN
from runners.result import AttributeChange
from runners.verdict.reach.configuration import Body, ModulePath
from runners.words import shortened

_LONGEST_VALUE = 120
_REFERENCE = re.compile(r"\b(?:var|local)\.[\w-]+")


def replacement_leads(
    address: str, changes: Sequence[AttributeChange], base: Source, upgraded: Source, errors: Sequence[Diagnostic] = ()
) -> Iterator[Lead]:
    """Leads for where the values that force a replacement come from. `changes` are masked already."""
    block = block_of(address)
    said = [error for error in errors if KEY.sub("", address) in KEY.sub("", error.detail)]
    by_origin = defaultdict(list)
    for change in (change for change in changes if change.forces_replacement):
        before, after = (shortened(value, _LONGEST_VALUE) for value in (change.before, change.after))
        by_origin[_origin(block, change, base, upgraded)].append(f"{change.path} from {before} to {after}")
    for (origin, place), forcing in by_origin.items():
        message = f"{address} is replaced by the change of {some(forcing)}. {origin}".strip()
        yield lead(Kind.FORCED_REPLACEMENT, message, place, said=said)


def _origin(block: BlockAddress, change: AttributeChange, base: Source, upgraded: Source) -> tuple[str, Place]:
    steps = KEY.sub("", change.path).split(".")
    body, declared_at = upgraded.body(block.module, block.name), upgraded.block_place(block.module, block.name)
    if body is None:
        return "", declared_at
    now, before = _setting(body, steps), _setting(base.body(block.module, block.name), steps)
    if now is None:
        if before is not None:
            return "The configuration set it in the base, and no longer does.", declared_at
        what = "is left to the provider" if change.after == UNKNOWN.value else "is the provider's default"
        return f"The configuration does not set that, so the new value {what}.", declared_at
    if isinstance(now, Body):
        return f"The configuration has that block, at {declared_at}.", declared_at
    place = upgraded.place_of(block.module, now)
    if isinstance(before, hcl.Attribute) and _spelling(before) != _spelling(now):
        return f"The configuration sets it at {place}, and that line changes.", place
    if default := _new_default(block.module, now, base, upgraded, set()):
        return default
    return f"The configuration sets it at {place}{'' if before else ', which is new'}.", place


def _setting(body: Body | None, steps: list[str]) -> hcl.Attribute | Body | None:
    if body is None or not steps:
        return body
    if steps[0] in body.attributes:
        return body.attributes[steps[0]]
    nested = [block for block in body.blocks if block.generates == steps[0]]
    bodies = [inner for block in nested for inner in (block.blocks if block.type == "dynamic" else [block])]
    settings = (_setting(inner, steps[1:]) for inner in bodies)
    return next((setting for setting in settings if setting is not None), None)


def _new_default(
    module: ModulePath, attribute: hcl.Attribute, base: Source, upgraded: Source, seen: set[tuple[ModulePath, str]]
) -> tuple[str, Place] | None:
    """Follows locals and call arguments to an input that is not passed, and whose default is not what it was."""
    for name in _REFERENCE.findall(attribute.text):
        body, call = upgraded.body(module, name), upgraded.call(module)
        if body is None or (module, name) in seen:
            continue
        seen.add((module, name))
        found = None
        if body.type == "local":
            found = _new_default(module, body.attributes["value"], base, upgraded, seen)
        elif call and (passed := call.attributes.get(body.labels[0])):
            found = _new_default(module[:-1], passed, base, upgraded, seen)
        elif call and (default := body.attributes.get("default")):
            old = earlier.attributes.get("default") if (earlier := base.body(module, name)) else None
            if old is None or _spelling(old) != _spelling(default):
                place = upgraded.place_of(module, default)
                unset = f"the call of {module_address(module)} does not pass {body.labels[0]}"
                found = f"A new default sets it: {unset}, whose default is at {place}.", place
        if found:
            return found
    return None


def _spelling(attribute: hcl.Attribute) -> str:
    return "".join(attribute.text.split())
