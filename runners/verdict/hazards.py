"""What can go wrong at the first apply, even when the plan is empty."""

from collections.abc import Iterator, Mapping
from typing import Any

from runners.result import Hazard, HazardKind
from runners.verdict.attributes import masked_address, masked_path
from runners.verdict.evidence import Evidence
from runners.verdict.fingerprints import fingerprint, stable
from runners.verdict.masking import Scrubber
from runners.verdict.rewrites import rewritten
from runners.verdict.state import Object, ObjectKey
from runners.verdict.values import Steps, decode, delta
from runners.words import counted, listed

Objects = Mapping[ObjectKey, Object]


def state_hazards(evidence: Evidence, scrubber: Scrubber) -> Iterator[Hazard]:
    if evidence.base:
        old, new = evidence.base.plan.managed, evidence.upgraded.plan.managed
    elif evidence.converted:
        old, new = evidence.stored.managed, evidence.converted.managed
    else:
        return
    pairs = sorted(key for key, stored in new.items() if old.get(key, stored) != stored)
    raised = [k for k in pairs if old[k].type == new[k].type and old[k].schema_version < new[k].schema_version]
    if raised:
        yield _one_way_state(evidence, raised, new, scrubber)
    again = evidence.base.again.managed if evidence.base and evidence.base.again else {}
    found = {key: rewritten(old[key], new[key], again.get(key)) for key in (pairs if evidence.base else raised)}
    if found := {key: paths for key, paths in found.items() if paths}:
        yield _value_rewritten(evidence, found, scrubber)


def _one_way_state(evidence: Evidence, keys: list[ObjectKey], new: Objects, scrubber: Scrubber) -> Hazard:
    addresses = _addresses(evidence, keys, scrubber)
    return Hazard(
        kind=HazardKind.ONE_WAY_STATE,
        message=f"The first apply stores {counted(len(addresses), 'resource')} in a newer format that the old "
        "provider cannot read, so rolling back needs a copy of the state from before it.",
        addresses=addresses,
        fingerprint=fingerprint(evidence, ["one_way_state", [(key, new[key].schema_version) for key in keys]]),
    )


def _value_rewritten(evidence: Evidence, found: dict[ObjectKey, dict[Steps, Any]], scrubber: Scrubber) -> Hazard:
    # Only the attribute is named. A provider may turn a hash into clear text that nothing marks.
    names = [masked_path(path[:1], scrubber) for paths in found.values() for path in paths]
    addresses = _addresses(evidence, list(found), scrubber)
    content = [(key, list(paths), stable(paths, _volatile(evidence, key))) for key, paths in found.items()]
    return Hazard(
        kind=HazardKind.VALUE_REWRITTEN,
        message=f"With no planned change, the first apply rewrites the stored {listed(names, 6)} of "
        f"{counted(len(addresses), 'resource')}. Whatever reads them gets the new values, and rolling back does not "
        "restore the old ones.",
        addresses=addresses,
        blocks=True,
        fingerprint=fingerprint(evidence, ["value_rewritten", content]),
    )


def _volatile(evidence: Evidence, key: ObjectKey) -> set[Steps]:
    """A rewritten value may be new in every plan, as a salted hash is. Without a second plan, any may be."""
    side = evidence.upgraded
    if evidence.base is None or side.again is None or key not in side.again.managed:
        return {()}
    return set(delta(decode(side.again.managed[key].values), decode(side.plan.managed[key].values)))


def _addresses(evidence: Evidence, keys: list[ObjectKey], scrubber: Scrubber) -> tuple[str, ...]:
    moves = evidence.upgraded.plan.moves
    return tuple(dict.fromkeys(masked_address(moves.get(address, address), scrubber) for address, _ in keys))
