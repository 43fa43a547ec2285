"""A reader's verdict, once outputs that it reads have changed.

Both of its sides read the new outputs, so what those cause looks as if it had been there before the upgrade.
"""

from msgspec.structs import replace

from runners.result import Action, RunResult, Verdict
from runners.verdict import wording
from runners.verdict.judge import CLASSES


def with_new_entries_caused(result: RunResult, earlier: RunResult | None, outputs: str) -> RunResult:
    """`earlier` is a run from before the change, if there is one. `outputs` names what changed."""
    known = {(each.address, each.fingerprint) for each in earlier.preexisting} if earlier else set()
    new = [each for each in result.preexisting if (each.address, each.fingerprint) not in known]
    if not new:
        return result
    if earlier:
        reason = f"It was not in the plan before the upgrade changed {outputs}, which this environment reads."
    else:
        reason = f"The upgrade changed {outputs}, which this environment reads. No earlier plan shows this was there."
    blamed = [replace(each, reason=reason, blocks=each.action is not Action.MOVE) for each in new]
    verdicts = [result.verdict, *(CLASSES[each.action] for each in new)]
    result = replace(
        result,
        verdict=max(verdicts, key=list(Verdict).index),
        caused=tuple(sorted([*result.caused, *blamed], key=lambda each: wording.SEVERITY[each.action])),
        preexisting=tuple(each for each in result.preexisting if (each.address, each.fingerprint) in known),
    )
    blocks = any(each.blocks for each in result.caused)
    summary = wording.summary(result.caused, result.preexisting, result.hazards)
    return replace(result, passes=result.passes and not blocks, summary=summary)
