"""The hazards and notes that come from what is installed, and that no plan shows."""

import hashlib
from collections.abc import Iterable, Iterator

from msgspec import structs

from runners.masking import Scrubber
from runners.plans.values import encode
from runners.result import Hazard, HazardKind
from runners.run.checkouts import Side
from runners.run.planner import Planner
from runners.run.unpinned import Unpinned
from runners.spec import Footprint, Upgrade, UpgradeKind
from runners.words import listed

_REAL_BASE = (
    "For a real base, go back to the releases that were last applied: check a commit from before the merge with "
    "--branch, revert it, or commit the lock file of that apply. A target that is applied everywhere can be left out."
)


def hazards(planner: Planner, scrubber: Scrubber) -> Iterator[Hazard]:
    old, new = planner.engines
    if old != new:
        message = (
            f"The engine moves from {old} to {new}. After the first apply, {old} may be unable to read the state, "
            "so rolling back may need a copy of the state from before it."
        )
        yield _hazard(HazardKind.ENGINE_CHANGE, message)
    for hazard in planner.copy(Side.UPGRADED).hazards:
        yield structs.replace(hazard, message=scrubber.scrub(hazard.message))
    for target in planner.unpinned:
        yield _hazard(HazardKind.UNPINNED, scrubber.scrub(_unpinned(target)), target)
    if error := planner.tests_error:
        message = f"With the {planner.subject}, `init` fails on the root's test files. Mend them in a fix. {error}"
        yield structs.replace(_hazard(HazardKind.TESTS_BROKEN, scrubber.scrub(message)), blocks=True)


def lost_hashes(footprint: Footprint) -> Iterator[Hazard]:
    for loss in footprint.lost_hashes or ():
        message = (
            f"{loss} A pipeline on another platform may then refuse the provider. Use a source that has both "
            "releases for every platform, or commit the new block in a fix, made with `providers lock`."
        )
        yield structs.replace(_hazard(HazardKind.HASHES_LOST, message), blocks=True)


def notes(planner: Planner, scrubber: Scrubber) -> Iterator[str]:
    yield from map(scrubber.scrub, planner.notes)
    for module in planner.floating:
        follows = f"the branch {module.ref}" if module.ref else "the default branch"
        yield scrubber.scrub(
            f"{module.address} follows {follows} of {module.package}. What is new there changes the base too, "
            "so it shows as pre-existing. Pin it to a tag."
        )
    if planner.unlocked:
        yield scrubber.scrub(
            f"No committed file says which releases were applied, so the base uses {listed(planner.unlocked, 10)}."
        )


def same_sides_note(upgrades: Iterable[Upgrade]) -> str:
    if all(upgrade.kind is UpgradeKind.INIT_UPGRADE for upgrade in upgrades):
        return (
            "The constraints allow nothing newer here, so nothing is subtracted: "
            "any change might be the doing of an upgrade that was merged and not applied."
        )
    return (
        f"The upgrade is on the branch already, so nothing is subtracted: any change might be its doing. {_REAL_BASE}"
    )


def partly_in_base_note(parts: Iterable[str]) -> str:
    return (
        f"Part of the upgrade is in the base already: {listed(parts, 10)}. So nothing is subtracted: any change might "
        f"be that part's doing. {_REAL_BASE}"
    )


def _unpinned(target: Unpinned) -> str:
    if not target.takes_another:
        risk = "A later init may take a newer release"
    elif target.next_release:
        risk = f"The next init would take {target.next_release}, which was not tested"
    else:
        risk = "Which release the next init would take is not known"
    place = f" at {target.place}" if target.place else ""
    lock = ", or commit the lock file" if target.kind is UpgradeKind.PROVIDER else ""
    return (
        f"No committed file holds {target.source} to {target.tested}. {risk}, and reverting the commit may not bring "
        f'the old one back. Pin it with version = "{target.tested}"{place}{lock}.'
    )


def _hazard(kind: HazardKind, message: str, target: Unpinned | None = None) -> Hazard:
    # A line number may change while the hazard stays the same.
    facts = [target.source, target.tested, target.next_release] if target else [message]
    fingerprint = hashlib.sha256(encode([kind, facts])).hexdigest()
    return Hazard(kind=kind, message=message, blocks=bool(target and target.takes_another), fingerprint=fingerprint)
