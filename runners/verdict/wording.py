"""The sentences of a verdict: one for the run, and one for each finding."""

from collections import Counter
from collections.abc import Sequence

from runners.plans.entries import DROPPED, Entry
from runners.plans.state_json import NULL
from runners.result import Action, AttributeChange, Finding, Hazard, HazardKind
from runners.verdict.subtraction import Cause, Why
from runners.words import counted, listed

# From worst to mildest: the verb, and what it acts on.
_WORDS = {
    Action.DELETE: ("deletes", "resource"),
    Action.REPLACE: ("replaces", "resource"),
    Action.CREATE: ("creates", "resource"),
    Action.UPDATE: ("updates", "resource"),
    Action.READ: ("defers", "data read"),
    Action.CHECK: ("fails", "check"),
    Action.FORGET: ("forgets", "resource"),
    Action.IMPORT: ("imports", "resource"),
    Action.OUTPUT: ("changes", "output"),
    Action.MOVE: ("moves", "resource"),
}
_DOES = {
    Action.READ: "reads it only during the apply",
    Action.CHECK: "fails this check",
    Action.FORGET: "drops it from the state and leaves the object running",
    Action.MOVE: "moves it to this address",
}
_UNSEEN, _UNPROVEN = ", and the plans cannot show the effect", "cannot prove"
_UNDECIDED = "Only the apply can tell whether this holds"
SEVERITY = {action: rank for rank, action in enumerate(_WORDS)}
_ENGINE_REASONS = {
    "replace_because_tainted": "it is tainted",
    "replace_by_triggers": "its replace_triggered_by fires",
    "delete_because_no_resource_config": "its block is gone",
    "delete_because_no_module": "its module instance is gone",
    "delete_because_wrong_repetition": "its count or for_each is added or removed",
    "delete_because_count_index": "its count is lower",
    "delete_because_each_key": "its key has left for_each",
    "delete_because_no_move_target": "it is moved to a block that does not exist",
    DROPPED: "the state holds it and the configuration does not, though this plan found it gone already",
    "read_because_config_unknown": "its arguments are not known yet",
    "read_because_dependency_pending": "it depends on a resource that changes",
}


def summary(caused: Sequence[Finding], preexisting: Sequence[Finding], hazards: Sequence[Hazard]) -> str:
    undecided = sum(finding.reason.startswith(_UNDECIDED) for finding in caused)
    counts = Counter(finding.action for finding in caused) - Counter({Action.CHECK: undecided})
    does = [f"{verb} {counted(counts[action], noun)}" for action, (verb, noun) in _WORDS.items() if counts[action]]
    does += [f"may fail {counted(undecided, 'condition')} at the apply"] if undecided else []
    sentence = listed(does, len(does)) or ("causes no changes" if preexisting else "no changes")
    risks = [_risk(hazard) for hazard in hazards if hazard.blocks]
    if risks:
        sentence += f", {'and' if caused else 'but'} {listed(risks)}"
    if preexisting:
        changes = counted(len(preexisting), "other change" if caused else "change")
        sentence += f"; {changes} {'was' if len(preexisting) == 1 else 'were'} there before"
    return sentence[0].upper() + sentence[1:]


def _risk(hazard: Hazard) -> str:
    if hazard.kind is HazardKind.VALUE_REWRITTEN:
        return f"stored values are rewritten in {counted(len(hazard.addresses), 'resource')}"
    if hazard.kind is HazardKind.UNTESTED:
        return "not everything was tested"
    return "the next init would take an untested release"


def caused_reason(
    entry: Entry, cause: Cause, paths: Sequence[str], attributes: Sequence[AttributeChange], subject: str
) -> str:
    """`paths` are the cause's, spelt and masked."""
    does = _does(entry)
    match cause.why:
        case Why.NEW:
            return f"The {subject} {does}{_because(entry, attributes)}."
        case Why.UNDECIDED:
            return f"{_UNDECIDED}, and it is not as in the base: {cause.doubt}."
        case Why.IN_BASE:
            return f"The plan {does}{_because(entry, attributes)}, and the base is not free of the upgrade."
        case Why.ACTION if cause.base and cause.base.action is not entry.action:
            return f"The {subject} {does}{_because(entry, attributes)}, where the base {_does(cause.base)}."
    but = {
        Why.ACTION: "in other steps",
        Why.IMPORT: "does not import the same object",
        Why.PROVIDER: "with another provider",
        Why.FORCED: f"the {subject} forces that by {listed(paths)} too"
        if paths
        else f"the {subject} has another reason to",
        Why.ASSERTION: f"the {subject} fails another assertion{_messages(entry, cause.base)}",
        Why.VALUES: f"plans something else for {listed(paths)}",
        Why.MARKS: f"the {subject} stops marking {listed(paths)} as sensitive",
        Why.SOURCE: cause.doubt,
    }[cause.why]
    unseen = _UNSEEN if cause.why is Why.SOURCE and _UNPROVEN not in but else ""
    return f"The base also {_does(cause.base or entry)}, but {but}{unseen}."


def is_alike_in_plans(reason: str) -> bool:
    """Whether a caused finding has this reason for what the plans hide, and not for what they show."""
    return reason.startswith("The base also") and (_UNSEEN in reason or _UNPROVEN in reason)


def preexisting_reason(entry: Entry) -> str:
    return f"The base also {_does(entry)}."


def resolved_reason(entry: Entry) -> str:
    return f"Only the base {_does(entry)}."


def _does(entry: Entry) -> str:
    if entry.action in _DOES:
        does = _DOES[entry.action]
    elif entry.action is Action.OUTPUT:
        does = {"create": "adds it", "delete": "removes it"}.get(entry.change.actions[0], "changes it")
    else:
        does = f"{_WORDS[entry.action][0]} {'a deposed object of it' if entry.deposed else 'it'}"
    return f"imports and {does}" if entry.change.importing != NULL and entry.action is not Action.IMPORT else does


def _messages(check: Entry, base: Entry | None = None) -> str:
    new = [problem for problem in check.problems if not base or problem not in base.problems]
    return f": {' '.join(' '.join(new).split()).rstrip('.')}" if new else ""


def _because(entry: Entry, attributes: Sequence[AttributeChange]) -> str:
    if entry.action is Action.CHECK:
        return _messages(entry)
    if forcing := [attribute.path for attribute in attributes if attribute.forces_replacement]:
        return f", because of {listed(forcing)}"
    if entry.action is Action.UPDATE and attributes:
        return f" at {listed([attribute.path for attribute in attributes])}"
    return f", because {_ENGINE_REASONS[entry.cause]}" if entry.cause in _ENGINE_REASONS else ""
