"""A reader's verdict, once outputs that it reads have changed.

Both of its sides read the new outputs, so what those cause looks as if it had been there before the upgrade.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from runners.result import Action, Finding, RunResult, Verdict
from runners.verdict import wording
from runners.verdict.judge import CLASSES


def with_new_entries_caused(result: RunResult, earlier: RunResult | None, outputs: str) -> RunResult:
    """`earlier` is a run from before the change, if there is one. `outputs` names what changed."""
    known = {(each.address, each.fingerprint) for each in earlier.preexisting} if earlier else set()
    new = [each for each in result.preexisting if (each.address, each.fingerprint) not in known]
    if earlier:
        reason = f"It was not in the plan before the upgrade changed {outputs}, which this environment reads."
    else:
        reason = f"The upgrade changed {outputs}, which this environment reads. No earlier plan shows this was there."
    return _with_caused(result, new, reason)


def with_stopped_entries_caused(result: RunResult, stopped: RunResult, campaign: str) -> RunResult:
    """`stopped` kept the reader from being promoted in `campaign`. Delivering anything else would apply it as well."""
    known = {(each.address, each.action) for each in stopped.caused if each.blocks}
    again = [each for each in result.preexisting if (each.address, each.action) in known]
    reason = f"It stopped {campaign} after a change to outputs that this environment reads, and is still in its plan."
    return _with_caused(result, again, reason)


def _with_caused(result: RunResult, new: Sequence[Finding], reason: str) -> RunResult:
    if not new:
        return result
    moved = {(each.address, each.fingerprint) for each in new}
    blamed = [replace(each, reason=reason, blocks=each.action is not Action.MOVE) for each in new]
    verdicts = [result.verdict, *(CLASSES[each.action] for each in new)]
    result = replace(
        result,
        verdict=max(verdicts, key=list(Verdict).index),
        caused=tuple(sorted([*result.caused, *blamed], key=lambda each: wording.SEVERITY[each.action])),
        preexisting=tuple(each for each in result.preexisting if (each.address, each.fingerprint) not in moved),
    )
    blocks = any(each.blocks for each in result.caused)
    summary = wording.summary(result.caused, result.preexisting, result.hazards)
    return replace(result, passes=result.passes and not blocks, summary=summary)
