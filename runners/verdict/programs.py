"""The programs that data sources run in every plan. A plan shows what one returns, and not what else it does."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from posixpath import basename
from typing import Any

from runners.masking import Scrubber
from runners.plans.addresses import BlockAddress
from runners.plans.plan import Plan
from runners.plans.values import decode, encode, strings, without_nulls
from runners.result import Hazard, HazardKind
from runners.source.tree import ancestors, parent
from runners.verdict.fingerprints import fingerprint
from runners.verdict.observed import Observed, PlannedSide
from runners.verdict.proof import Proof
from runners.verdict.reach.configuration import CannotProve
from runners.verdict.reach.names import NAME, is_named, spellings, with_scripts
from runners.verdict.same_source import repository_of
from runners.words import listed

# By the type of data source, the attributes that hold its answer. All others are what it is run with.
_ANSWERS = {"external": ("id", "result"), "local_command": ("exit_code", "stdout", "stderr")}

_Calls = list[Any]  # the arguments of each instance of a block


def changed_programs(observed: Observed, scrubber: Scrubber) -> Iterator[Hazard]:
    """For someone's own head. A read that waits for the apply is an entry, and is judged as one."""
    if changed := sorted(_changes(observed)):
        told = [scrubber.scrub(f"{address} ({what})") for address, what in changed]
        yield Hazard(
            kind=HazardKind.UNTESTED,
            message=f"The head may change what a data source runs: {listed(told)}. Every plan of your pipeline runs "
            "that program, and a plan shows only what it returns. Read the change yourself.",
            addresses=tuple(scrubber.scrub(address) for address, _ in changed),
            blocks=True,
            fingerprint=fingerprint(observed, ["changed_programs", changed]),
        )


def _changes(observed: Observed) -> Iterator[tuple[str, str]]:
    new = _programs(observed.upgraded.plan)
    if observed.base is None:
        yield from ((str(block), "the base has no plan to compare it with") for block in new)
        return
    old = _programs(observed.base.plan)
    gone = {block: calls for block, calls in old.items() if block not in new}
    for block, calls in new.items():
        origin = block if block in old else next((each for each in gone if gone[each] == calls), None)
        if origin is None:
            yield str(block), "it is new"
            continue
        gone.pop(origin, None)
        if old[origin] != calls:
            yield str(block), "its arguments"
        elif what := _changed_file(observed, observed.base, (origin, block), calls):
            yield str(block), what
    yield from ((str(block), "the head's plan does not run it") for block in gone)


def _programs(plan: Plan) -> dict[BlockAddress, _Calls]:
    found = {}
    for block, by_module in plan.data_by_block.items():
        if answers := _ANSWERS.get(block.name.split(".")[1]):
            values = (decode(plan.data[address]) for addresses in by_module.values() for address in addresses)
            calls = ({name: value for name, value in each.items() if name not in answers} for each in values)
            found[block] = sorted(map(without_nulls, calls), key=encode)
    return found


def _changed_file(observed: Observed, base: PlannedSide, pair: tuple[BlockAddress, BlockAddress], calls: _Calls) -> str:
    try:
        before, after = (side.reach.file_reach.in_values(calls) for side in (base, observed.upgraded))
        if differing := before.items() ^ after.items():
            return f"the file {basename(min(differing)[0])}"
        return Proof(base, observed.upgraded, partial(_within_reach, observed, pair[1], calls)).changed_file(pair)
    except CannotProve as error:
        return f"Lockstep cannot prove it unchanged: {error}"


def _within_reach(observed: Observed, block: BlockAddress, calls: _Calls) -> tuple[str, ...]:
    """The changed files in the root and the block's module, and those whose name, type or folder is named on the way.

    Such a program runs in every plan. If all files counted, no change to the rest of the repository would pass.
    """
    side = observed.upgraded
    tree, repository = side.reach.configuration.tree, repository_of(side)
    words = side.packages.around(block).names.union(*map(NAME.findall, strings(calls)))
    # A dotted word may be an import, which leads to further scripts.
    while fresh := {part for word in with_scripts(repository, words) for part in (word, *word.split("."))} - words:
        words |= fresh
    module = tree.modules[".".join(block.module)] if block.module else tree.root
    starts = {_in_checkout(folder, tree.checkout) for folder in (tree.root, module)}
    above = set(ancestors(_in_checkout(tree.root, tree.checkout)))

    def is_reached(path: str) -> bool:
        folders = set(ancestors(parent(path)))
        names = [*spellings(path), *map(basename, folders - above)]
        return not (starts.isdisjoint(folders) and words.isdisjoint(names)) or is_named(path, words)

    return tuple(filter(is_reached, observed.changed()))


def _in_checkout(folder: Path, checkout: Path) -> str:
    folder, checkout = folder.resolve(), checkout.resolve()
    return str(folder.relative_to(checkout)) if folder.is_relative_to(checkout) else "."
