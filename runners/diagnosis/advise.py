"""The diagnosis of one group of identical findings, and its suggestion."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path

from msgspec.structs import replace

from runners.diagnosis import patches
from runners.diagnosis.advice import Advice, ArgumentEdit, Cause, Diagnosis, Edit, Move, Recipe, Suggestion
from runners.diagnosis.chain import Chain
from runners.diagnosis.examination import Examiner
from runners.diagnosis.leads import some
from runners.diagnosis.trials import Judge, Trials
from runners.errors import RunnerError
from runners.host import Host
from runners.masking import Scrubber, learn_environment, learn_spec
from runners.result import RunResult
from runners.spec import EnvironmentSpec, RevisionSpec, Upgrade, UpgradeKind

MOST_CAUSES = 50
_CAUSES_IN_MESSAGE = 5


def advise(
    spec: RevisionSpec,
    result: RunResult,
    host: Host,
    others: Sequence[EnvironmentSpec] = (),
    judge: Judge | None = None,
) -> Advice:
    """The diagnosis of a red run, and a planned suggestion if there is one.

    `spec` holds the red run's commit and environment. The patch covers `others` too, which are not planned.

    Every failure becomes a note. Only `Cancelled` is raised.
    """
    scrubber, trials = Scrubber(), Trials(spec, host, judge)
    members = (trials.environment, *others)
    learn_spec(scrubber, spec)
    for member in others:
        learn_environment(scrubber, member)
    examiner, recipe = Examiner(host, scrubber), Recipe(roots=tuple(dict.fromkeys(each.path for each in members)))
    chain = Chain(trials, examiner, result, recipe)
    notes: list[str] = []
    suggestions = []
    with _noting(notes):
        chain.follow(itemgetter(0))
        if chain.had_choice and not chain.result.passes:
            newest = Chain(trials, examiner, result, recipe)
            newest.follow(itemgetter(-1))
            chain = newest if newest.result.passes else chain
    with _noting(notes):
        if not chain.is_empty:
            suggestions.append(_suggestion(chain, members, scrubber, notes))
    causes = [_scrubbed(cause, scrubber) for cause in chain.causes]
    return Advice(
        diagnosis=_diagnosis(causes, trials.environment.name) if causes else None,
        suggestions=tuple(suggestions),
        notes=tuple(map(scrubber.scrub, notes)),
    )


def prove(suggestion: Suggestion, spec: RevisionSpec, roots: Sequence[str], host: Host) -> Suggestion:
    """The suggestion, with the outcome of its run in another environment of the group."""
    recipe = Recipe(edits=suggestion.edits, roots=tuple(roots))
    result = Trials(spec, host).run(recipe, (*spec.upgrades, *suggestion.upgrades))
    return replace(suggestion, proven=result.passes, verdict=result.verdict, outcome=result.error or result.summary)


def _suggestion(chain: Chain, members: Sequence[EnvironmentSpec], scrubber: Scrubber, notes: list[str]) -> Suggestion:
    trials, edits, result = chain.trials, chain.recipe.edits, chain.result
    commit = patches.with_upgrades(trials, trials.edited(chain.recipe), chain.added, members)
    diffs = patches.shown(trials, commit, chain.recipe, scrubber)
    patch = patches.applicable(trials, commit, scrubber)
    if patch is None:
        notes.append("The patch is left out, since it would quote a secret. Make the edits that the summary names.")
    summary = some([*map(_addition, chain.added), *map(str, edits)])
    return Suggestion(
        kind="+".join(dict.fromkeys([*("add_upgrade" for _ in chain.added), *map(_kind, edits)])),
        summary=scrubber.scrub(f"{summary[0].upper()}{summary[1:]}."),
        patch=patch or "",
        proven=result.passes,
        verdict=result.verdict,
        outcome=scrubber.scrub(result.error or result.summary),
        upgrades=chain.added,
        edits=edits,
        diffs=diffs,
    )


def _kind(edit: Edit) -> str:
    if isinstance(edit, Move):
        return "moved"
    return "rename_argument" if isinstance(edit, ArgumentEdit) and edit.new_name else "delete_argument"


def _addition(upgrade: Upgrade) -> str:
    if upgrade.kind is UpgradeKind.ENGINE:
        return f"move the engine to {upgrade.source}@{upgrade.target}"
    return f"upgrade the {upgrade.kind} {upgrade.source} to {upgrade.target}"


def _diagnosis(causes: list[Cause], environment: str) -> Diagnosis:
    first_hidden = next((cause for cause in causes if cause.hidden), None)
    sentences = [f"Behind that: {c.message}" if c is first_hidden else c.message for c in causes]
    sentences = list(dict.fromkeys(sentences))
    if rest := sentences[_CAUSES_IN_MESSAGE:]:
        sentences[_CAUSES_IN_MESSAGE:] = [f"And {len(rest):,} more."]
    return Diagnosis(
        kind=causes[0].kind,
        message=" ".join(sentences),
        environment=environment,
        causes=tuple(causes[:MOST_CAUSES]),
        questions=tuple(dict.fromkeys(cause.question for cause in causes if cause.question)),
    )


def _scrubbed(cause: Cause, scrubber: Scrubber) -> Cause:
    """The cause, scrubbed once more with all that the later plans have marked."""
    texts = {name: scrubber.scrub(getattr(cause, name)) for name in ("message", "engine_message", "question")}
    return replace(cause, **texts)


@contextmanager
def _noting(notes: list[str]) -> Iterator[None]:
    try:
        yield
    except (RunnerError, OSError) as error:
        notes.append(f"The diagnosis could not be finished: {error}")
    except Exception as error:
        # Its text may hold a value that nobody has marked, so only its type and place are given.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        notes.append(f"The diagnosis stopped by a fault of Lockstep's own ({fault}). Please report it.")
