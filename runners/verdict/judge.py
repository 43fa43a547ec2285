"""From what a run observed to a verdict. Nothing here runs a program or looks at a clock."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from runners.masking import Scrubber
from runners.plans.entries import Entry, EntryKey, Values
from runners.plans.plan import Plan
from runners.result import Action, AttributeChange, Finding, HazardKind, RunResult, Verdict
from runners.verdict import wording
from runners.verdict.attributes import Attributes, masked_address
from runners.verdict.fingerprints import FORMAT, Fingerprints, state_fingerprint
from runners.verdict.hazards import state_hazards, untested_objects
from runners.verdict.observed import Observed, PlannedSide
from runners.verdict.subtraction import Cause, Subtraction, Why, is_read_already

MOST_DETAILED = 500  # pre-existing, and resolved, findings that keep their attributes

CLASSES = {
    Action.DELETE: Verdict.DESTRUCTIVE,
    Action.REPLACE: Verdict.DESTRUCTIVE,
    Action.CREATE: Verdict.CHANGES,
    Action.UPDATE: Verdict.CHANGES,
    Action.READ: Verdict.CHANGES,
    Action.CHECK: Verdict.CHANGES,
    Action.FORGET: Verdict.STATE_ONLY,
    Action.IMPORT: Verdict.STATE_ONLY,
    Action.OUTPUT: Verdict.STATE_ONLY,
    Action.MOVE: Verdict.STATE_ONLY,
}


@dataclass(frozen=True)
class Judgement:
    result: RunResult
    may_be_volatile: bool  # planning both sides again may explain a difference


def judge(observed: Observed, scrubber: Scrubber) -> Judgement:
    """The scrubber must know the secrets of every plan that was observed."""
    findings = _Findings(observed, scrubber)
    for entry in _ordered(observed.upgraded.plan):
        findings.add(entry)
    # Where something blocks already, its unknown values leave many conditions open, and they would only be noise.
    if not any(finding.blocks for finding in findings.caused):
        for address in sorted(observed.upgraded.plan.undecided):
            findings.add_undecided(address)
    hazards = (*state_hazards(observed, scrubber), *untested_objects(observed, scrubber), *observed.hazards)
    result = RunResult(
        verdict=max(findings.classes, key=list(Verdict).index),
        passes=not any(finding.blocks for finding in findings.caused) and not any(h.blocks for h in hazards),
        summary=wording.summary(findings.caused, findings.preexisting, hazards),
        caused=tuple(findings.caused),
        preexisting=tuple(findings.preexisting),
        resolved=tuple(findings.resolved(observed.base)) if observed.base and not observed.in_base else (),
        hazards=tuple(sorted(hazards, key=lambda hazard: not hazard.blocks)),
        notes=observed.notes,
        state_serial=observed.stored.serial,
        state_fingerprint=state_fingerprint(observed),
        fingerprint_format=FORMAT,
    )
    rewrites = any(hazard.kind is HazardKind.VALUE_REWRITTEN for hazard in hazards)
    return Judgement(result, observed.base is not None and (rewrites or findings.may_be_volatile))


class _Findings:
    def __init__(self, observed: Observed, scrubber: Scrubber) -> None:
        self._observed, self._scrubber = observed, scrubber
        self._fingerprints = Fingerprints(observed, observed.upgraded)
        base = None if observed.in_base else observed.base
        self._subtraction = Subtraction(base, observed.upgraded, observed.changed) if base else None
        self._matched: set[EntryKey] = set()
        self.caused: list[Finding] = []
        self.preexisting: list[Finding] = []
        self.classes = {Verdict.NO_CHANGES}
        self.may_be_volatile = False

    def add(self, entry: Entry) -> None:
        values = Values(entry)
        if self._subtraction:
            cause, volatile = self._subtraction.cause(entry, values)
        else:
            cause, volatile = Cause(Why.IN_BASE if self._observed.in_base else Why.NEW), set()
        fingerprint = self._fingerprints.of(entry, values, volatile)
        if cause is None or cause.why is not Why.NEW:
            # Only a check can have another key in the base.
            counterpart = entry.action is Action.CHECK and self._subtraction and self._subtraction.counterpart(entry)
            self._matched.add((counterpart or entry).key)
        if cause is None:
            attributes = self._attributes(entry, values, len(self.preexisting))
            self.preexisting.append(self._finding(entry, wording.preexisting_reason(entry), attributes, fingerprint))
        else:
            self._add_caused(entry, values, cause, fingerprint)
        self.classes.add(_class(entry, values) if cause else Verdict.PREEXISTING_ONLY)

    def add_undecided(self, address: str) -> None:
        if self._subtraction and (cause := self._subtraction.undecided(address)):
            entry = Entry(address, Action.CHECK)
            self._add_caused(entry, Values(entry), cause, self._fingerprints.of_conditions(address))
            self.classes.add(Verdict.CHANGES)

    def resolved(self, base: PlannedSide) -> Iterator[Finding]:
        fingerprints = Fingerprints(self._observed, base)
        for position, entry in enumerate(e for e in _ordered(base.plan) if e.key not in self._matched):
            values = Values(entry)
            attributes = self._attributes(entry, values, position)
            fingerprint = fingerprints.of(entry, values, set())
            yield self._finding(entry, wording.resolved_reason(entry), attributes, fingerprint)

    def _add_caused(self, entry: Entry, values: Values, cause: Cause, fingerprint: str) -> None:
        if (base := self._observed.base) and not self.may_be_volatile:
            is_result = is_read_already(entry, values)
            self.may_be_volatile = (
                cause.may_be_volatile or is_result or self._fingerprints.reads_other_data(entry, base.plan)
            )
        attributes = Attributes(entry, values, self._scrubber)
        changes = attributes.changes()
        if entry.action is Action.CHECK:
            entry = replace(entry, problems=tuple(map(self._scrubber.scrub, entry.problems)))
        reason = wording.caused_reason(
            entry, cause, [attributes.path(path) for path in cause.paths], changes, self._observed.subject
        )
        self.caused.append(self._finding(entry, reason, changes, fingerprint, blocks=entry.action is not Action.MOVE))

    def _attributes(self, entry: Entry, values: Values, position: int) -> tuple[AttributeChange, ...]:
        return Attributes(entry, values, self._scrubber).changes() if position < MOST_DETAILED else ()

    def _finding(
        self, entry: Entry, reason: str, changes: tuple[AttributeChange, ...], fingerprint: str, *, blocks: bool = False
    ) -> Finding:
        return Finding(
            address=masked_address(entry.address, self._scrubber),
            action=entry.action,
            reason=reason,
            attributes=changes,
            previous_address=masked_address(entry.previous_address, self._scrubber) or None,
            blocks=blocks,
            fingerprint=fingerprint,
        )


def _ordered(plan: Plan) -> list[Entry]:
    return sorted(plan.entries.values(), key=lambda e: (wording.SEVERITY[e.action], e.address, e.deposed))


def _class(entry: Entry, values: Values) -> Verdict:
    only_marks = entry.action is Action.UPDATE and not values.delta and values.before_marks != values.after_marks
    return Verdict.STATE_ONLY if only_marks else CLASSES[entry.action]
