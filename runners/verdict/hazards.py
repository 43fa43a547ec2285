"""What can go wrong at the first apply, even when the plan is empty."""

from collections.abc import Iterator, Mapping
from typing import Any

from runners.masking import Scrubber
from runners.plans.addresses import block_of
from runners.plans.entries import Entry
from runners.plans.state import Object, ObjectKey
from runners.plans.values import Steps, decode, delta
from runners.result import Action, Hazard, HazardKind
from runners.verdict.attributes import masked_address, masked_path
from runners.verdict.fingerprints import fingerprint, stable
from runners.verdict.observed import Observed, PlannedSide
from runners.verdict.reach import blocks
from runners.verdict.reach.configuration import CannotProve
from runners.verdict.reach.graph import Reach
from runners.verdict.rewrites import rewritten
from runners.words import counted, listed

Objects = Mapping[ObjectKey, Object]


def state_hazards(observed: Observed, scrubber: Scrubber) -> Iterator[Hazard]:
    raised: dict[ObjectKey, Object] = {}
    rewrites: dict[ObjectKey, dict[Steps, Any]] = {}
    if observed.converted:  # only a new schema tells a provider's doing from drift
        old, new = observed.stored.managed, observed.converted.managed
        raised |= _raised(old, new)
        rewrites |= {key: rewritten(old[key], new[key]) for key in raised}
    if observed.base:
        old, new = observed.base.plan.managed, observed.upgraded.plan.managed
        again = observed.base.again.managed if observed.base.again else {}
        raised |= _raised(old, new)
        for key in (key for key, stored in new.items() if old.get(key, stored) != stored):
            rewrites[key] = rewrites.get(key, {}) | rewritten(old[key], new[key], again.get(key))
    if raised:
        yield _one_way_state(observed, sorted(raised), raised, scrubber)
    if found := {key: rewrites[key] for key in sorted(rewrites) if rewrites[key]}:
        yield _value_rewritten(observed, found, scrubber)


def untested_objects(observed: Observed, scrubber: Scrubber) -> Iterator[Hazard]:
    """Where an input is missing, both sides delete the very objects that the upgrade might have replaced."""
    if observed.base is None or observed.in_base:
        return
    upgraded = observed.upgraded.plan.entries
    deleted = sorted(
        key[0]
        for key, entry in observed.base.plan.entries.items()
        if entry.action is Action.DELETE and not entry.deposed and key in upgraded
    )
    if deleted:
        addresses = tuple(masked_address(address, scrubber) for address in deleted)
        yield Hazard(
            kind=HazardKind.UNTESTED,
            message=f"Even without the {observed.subject}, the plan deletes {counted(len(deleted), 'stored object')}, "
            f"so what the {observed.subject} does there was not tested: {listed(addresses)}. "
            "Most often Lockstep lacks an input of your "
            "pipeline, such as a git-ignored var file, a TF_VAR_ variable or a submodule, or has the wrong workspace. "
            "Give it that input. If the delete is meant, apply it first, or have this waived.",
            addresses=addresses,
            blocks=True,
            fingerprint=fingerprint(observed, ["untested", deleted]),
        )


def stopped_code(base: PlannedSide, observed: Observed, scrubber: Scrubber) -> Iterator[Hazard]:
    """A change that only the base plans is resolved. If it runs code, such as a migration, that is no longer run."""
    only_there = (entry for key, entry in base.plan.entries.items() if key not in observed.upgraded.plan.entries)
    if stopped := sorted({entry.address for entry in only_there if _runs_code(entry, base.reach)}):
        addresses = tuple(masked_address(address, scrubber) for address in stopped)
        yield Hazard(
            kind=HazardKind.UNTESTED,
            message=f"The base's apply runs code for {listed(addresses)}, and the head's does not. A plan does not "
            "show what that code does, so read the change yourself.",
            addresses=addresses,
            blocks=True,
            fingerprint=fingerprint(observed, ["stopped_code", stopped]),
        )


def _runs_code(entry: Entry, reach: Reach) -> bool:
    if entry.action not in (Action.CREATE, Action.UPDATE, Action.REPLACE, Action.DELETE):
        return False
    try:
        return blocks.runs_code(reach.bodies(block_of(entry.address)).values(), entry.action)
    except CannotProve:
        return True


def _raised(old: Objects, new: Objects) -> dict[ObjectKey, Object]:
    return {
        key: now
        for key, now in new.items()
        if key in old and old[key].type == now.type and old[key].schema_version < now.schema_version
    }


def _one_way_state(observed: Observed, keys: list[ObjectKey], new: Objects, scrubber: Scrubber) -> Hazard:
    addresses = _addresses(observed, keys, scrubber)
    return Hazard(
        kind=HazardKind.ONE_WAY_STATE,
        message=f"The first apply stores {counted(len(addresses), 'resource')} in a newer format that the old "
        "provider cannot read, so rolling back needs a copy of the state from before it.",
        addresses=addresses,
        fingerprint=fingerprint(observed, ["one_way_state", [(key, new[key].schema_version) for key in keys]]),
    )


def _value_rewritten(observed: Observed, found: dict[ObjectKey, dict[Steps, Any]], scrubber: Scrubber) -> Hazard:
    # Only the attribute is named. A provider may turn a hash into clear text that nothing marks.
    names = [masked_path(path[:1], scrubber) for paths in found.values() for path in paths]
    addresses = _addresses(observed, list(found), scrubber)
    content = [(key, list(paths), stable(paths, _volatile(observed, key))) for key, paths in found.items()]
    return Hazard(
        kind=HazardKind.VALUE_REWRITTEN,
        message=f"With no planned change, the first apply rewrites the stored {listed(names, 6)} of "
        f"{counted(len(addresses), 'resource')}. Whatever reads them gets the new values, and rolling back does not "
        "restore the old ones.",
        addresses=addresses,
        blocks=True,
        fingerprint=fingerprint(observed, ["value_rewritten", content]),
    )


def _volatile(observed: Observed, key: ObjectKey) -> set[Steps]:
    """A rewritten value may be new in every plan, as a salted hash is. Without a second plan, any may be."""
    side = observed.upgraded
    if observed.base is None or side.again is None or key not in side.again.managed:
        return {()}
    return set(delta(decode(side.again.managed[key].values), decode(side.plan.managed[key].values)))


def _addresses(observed: Observed, keys: list[ObjectKey], scrubber: Scrubber) -> tuple[str, ...]:
    moves = observed.upgraded.plan.moves
    return tuple(dict.fromkeys(masked_address(moves.get(address, address), scrubber) for address, _ in keys))
