"""The rules that act only when a resource is next replaced or deleted, and that an empty plan therefore hides."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from runners.hcl import Unreadable
from runners.masking import Scrubber
from runners.plans.addresses import BlockAddress, block_of
from runners.plans.state import State
from runners.plans.values import encode
from runners.result import Hazard, HazardKind
from runners.verdict.attributes import masked_address
from runners.verdict.fingerprints import keyed_digest
from runners.verdict.reach.configuration import Body, CannotProve, Configuration
from runners.verdict.reach.reading import Reading
from runners.words import counted

_FLAGS = {
    "prevent_destroy": "drops prevent_destroy from {}, so a later change can delete what it protected",
    "create_before_destroy": "drops create_before_destroy from {}, so the next replacement deletes first",
}
_AT_DESTROY = "adds or changes a provisioner of {} that runs at the next delete or replacement"


def removed_guards(
    base: Configuration,
    upgraded: Configuration,
    stored: State,
    moves: Mapping[str, str],
    scrubber: Scrubber,
    subject: str,
) -> Iterator[Hazard]:
    instances = defaultdict(list)
    for address in sorted({address for address, _ in stored.managed}):
        now = moves.get(address, address)
        instances[block_of(address), block_of(now)].append(masked_address(now, scrubber))
    found: dict[str, list[str]] = defaultdict(list)
    for (old, new), addresses in instances.items():
        for loss in _losses(base, old, upgraded, new):
            found[loss] += addresses
    for loss, addresses in found.items():
        yield Hazard(
            kind=HazardKind.GUARD_REMOVED,
            message=f"The {subject} {loss.format(counted(len(addresses), 'resource'))}.",
            addresses=tuple(addresses),
            fingerprint=keyed_digest(stored, encode(["guard_removed", loss, addresses])),
        )


def _losses(base: Configuration, old: BlockAddress, upgraded: Configuration, new: BlockAddress) -> list[str]:
    try:
        before, after = base.block(old), upgraded.block(new)
        if before is None or after is None:  # the plan shows what becomes of it
            return []
        losses = [loss for flag, loss in _FLAGS.items() if _is_dropped(_flag(before, flag), _flag(after, flag))]
        known = _at_destroy(before, base, old)
        if any(provisioner not in known for provisioner in _at_destroy(after, upgraded, new)):
            losses.append(_AT_DESTROY)
    except (CannotProve, Unreadable):
        return []
    return losses


def _flag(body: Body, name: str) -> str:
    """As written. An override file's `lifecycle` block comes later, and wins."""
    written = [b.attributes[name].text for b in body.blocks if b.type == "lifecycle" and name in b.attributes]
    return written[-1].strip('" ') if written else "false"


def _is_dropped(before: str, after: str) -> bool:
    """OpenTofu takes an expression too, which may be false."""
    return before != "false" and after not in (before, "true")


def _at_destroy(body: Body, configuration: Configuration, block: BlockAddress) -> list[list[str]]:
    provisioners = [inner for inner in body.blocks if inner.type == "provisioner" and "when" in inner.attributes]
    module = configuration.module(block.module)
    return [Reading(each, module).tokens for each in provisioners if "destroy" in each.attributes["when"].text]
