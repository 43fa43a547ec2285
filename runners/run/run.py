"""One run: make the plans that the verdict needs, and no more, and judge them."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from msgspec import structs

from runners.engine.diagnostics import Diagnostic, EngineError
from runners.errors import Cancelled, RunnerError, StateMoved, TransientError
from runners.host import Host
from runners.host.ambient import ambient_variables
from runners.masking import Scrubber, learn_spec
from runners.plans.plan import Plan
from runners.plans.state import Object, State, read_planned_state, read_state
from runners.plans.values import without_blanks
from runners.result import Action, Hazard, RunResult
from runners.run import engine_warnings, heads, untested, version_hazards
from runners.run.checkouts import Coverage, NeedsEverything, Side, until_fetched
from runners.run.own_engine import NAME_IT, OwnEngine
from runners.run.planner import Planned, Planner
from runners.run.seen_reads import seen_reads
from runners.spec import RunSpec, VariableKind, WholePatch
from runners.verdict import secrets
from runners.verdict.dropped_inputs import dropped_inputs
from runners.verdict.guards import removed_guards
from runners.verdict.hazards import stopped_code
from runners.verdict.judge import judge
from runners.verdict.observed import Observed, PlannedSide
from runners.verdict.programs import changed_programs
from runners.verdict.reach.configuration import Configuration, SideOnDisk
from runners.verdict.reach.graph import Reach

ATTEMPTS = 3  # while the state keeps moving
PAUSE = 2.0  # seconds before the second attempt; later pauses are longer


_WRONG_STATE = (
    "The stored state holds no managed resource, so a plan would prove nothing about this environment. "
    "Check its backend settings and its workspace; if it was never applied, leave it out."
)


@dataclass(frozen=True, repr=False)
class _Made:
    plan: Plan
    planned: Planned
    starts_as_stored: bool  # the refresh changed no value that the base would have to explain
    warnings: tuple[Diagnostic, ...]


def run(spec: RunSpec, host: Host, patch: WholePatch | None = None) -> RunResult:
    """Every failure becomes the verdict `error`. Only `Cancelled` is raised."""
    try:
        return run_with(spec, host, Coverage.LEAST, patch)
    except NeedsEverything as need:
        wanted = need.unfetched
    host.progress("The run looked beyond the files that its source names. Starting again with the whole repository")
    return until_fetched(partial(run_with, spec, host, Coverage.WHOLE, patch), host, wanted)


def run_with(
    spec: RunSpec, host: Host, coverage: Coverage, patch: WholePatch | None = None, wanted: frozenset[str] = frozenset()
) -> RunResult:
    """One attempt, which may also raise `NeedsEverything`."""
    asked = spec.environment
    own = [OwnEngine(asked.engine, asked.engine_origin, asked.engine_place)]
    result = _result(spec, host, own.append, coverage, patch, wanted)
    return structs.replace(result, engine=str(own[-1].engine), engine_origin=own[-1].origin, engine_place=own[-1].place)


def _result(
    spec: RunSpec,
    host: Host,
    on_engine: Callable[[OwnEngine], None],
    coverage: Coverage,
    patch: WholePatch | None,
    wanted: frozenset[str],
) -> RunResult:
    scrubber = Scrubber()
    learn_spec(scrubber, spec)
    try:
        with Planner(spec, host, scrubber, coverage, patch, wanted) as planner:
            on_engine(own := planner.own_engine)
            if own.engine != spec.environment.engine:  # the revision is another engine's
                raise RunnerError(f"The engine is {own.engine}, {own.origin.in_words(own.place)}. {NAME_IT}")
            return _Run(spec, host, planner, scrubber, patch).result()
    except NeedsEverything:
        raise
    except RunnerError as error:
        return RunResult.failure(scrubber.scrub(str(error)), transient=isinstance(error, TransientError))
    except OSError as error:
        advice = f"Check the free space and the permissions under {host.home}, and plan again."
        return RunResult.failure(scrubber.scrub(f"The run could not use a file: {error}. {advice}"))
    except (RecursionError, MemoryError):
        return RunResult.failure("The plan is too large or too deeply nested to compare. Split the root.")
    except Exception as error:
        # Its text may hold a value that nobody has marked, so only its type and place are given.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        return RunResult.failure(f"Lockstep failed by a fault of its own ({fault}). Please report it.")


def _converted(made: _Made) -> State:
    """The stored state in the plan's schemas. `show` has it only as refreshed, so drift may pass for a rewrite."""
    if made.planned.is_encrypted:
        return State(managed=made.plan.managed)
    return read_planned_state(made.planned.plan_file, refreshed=False)


class _Run:
    def __init__(
        self, spec: RunSpec, host: Host, planner: Planner, scrubber: Scrubber, patch: WholePatch | None
    ) -> None:
        self._spec, self._host, self._planner, self._scrubber = spec, host, planner, scrubber
        self._patch = patch
        self._trees: dict[Side, SideOnDisk] = {}
        self._stored = State()
        self._upgrade_plans = False
        self._state_hazards: tuple[Hazard, ...] = ()
        self._reading: dict[str, Object] = {}  # of the upgraded side

    def result(self) -> RunResult:
        for attempt in range(ATTEMPTS):
            if attempt:
                self._host.progress("The state changed while it was being planned. Starting again")
                if self._host.cancel.wait(PAUSE * attempt):
                    raise Cancelled
            try:
                return self._attempt()
            except StateMoved:
                continue
        raise TransientError(
            f"The state changed during each of {ATTEMPTS} attempts, so the plans cannot be compared. "
            "Someone is probably applying. Plan again when that has finished."
        )

    def _attempt(self) -> RunResult:
        self._read_stored_state()
        with self._failing(Side.UPGRADED):
            first = self._plan(Side.UPGRADED, may_settle=not self._planner.may_change_anything)
        self._upgrade_plans = True
        observed = self._observe(first.plan)
        if first.starts_as_stored and not first.plan.entries:
            base = self._base_of_a_clean_plan(first)
            if base and self._planner.may_change_anything:
                observed = self._with_base(observed, base)
            return self._judge(observed, first, base)
        if self._planner.same_sides:
            note = version_hazards.same_sides_note(self._spec.upgrades)
            return self._judge(self._without_subtraction(observed, first, note), first, None)
        base = self._replan(Side.BASE)
        observed = self._with_base(observed, base)
        doubts = untested.overruled_values(self._planner.copy(Side.BASE).overruled, base.plan)
        observed = replace(observed, hazards=(*observed.hazards, *doubts))
        if parts := self._planner.in_base:
            note = self._scrubber.scrub(version_hazards.partly_in_base_note(parts))
            return self._judge(self._without_subtraction(observed, first, note), first, None)
        return self._judge(observed, first, base)

    def _with_base(self, observed: Observed, base: _Made) -> Observed:
        side = PlannedSide(base.plan, Reach(self._tree(Side.BASE), base.plan.variables))
        observed = replace(observed, base=side)
        if not self._planner.may_change_anything:
            return observed
        return replace(observed, hazards=(*observed.hazards, *stopped_code(side, observed, self._scrubber)))

    def _changed_paths(self) -> tuple[str, ...]:
        """Of the whole patch: a script or a hidden value may read any of them, another root's too."""
        self._planner.require_every_edit()
        return tuple(change.path for change in (self._patch.changes() if self._patch else self._spec.changes))

    def _observe(self, plan: Plan) -> Observed:
        tree, planner, scrubber = self._tree(Side.UPGRADED), self._planner, self._scrubber
        return Observed(
            stored=self._stored,
            upgraded=PlannedSide(plan, Reach(tree, plan.variables)),
            subject=self._spec.subject,
            changed=self._changed_paths,
            scratch=str(tree.checkout.parent),
            package=str(tree.package.relative_to(tree.checkout)) if tree.package else "",
            hazards=(
                *version_hazards.hazards(planner, scrubber),
                *version_hazards.lost_hashes(self._spec.footprint),
                *untested.hazards(self._spec.environment, planner.uncovered_workspaces()),
                *untested.engine_of_service(planner.hosted, *planner.engines),
                *untested.branch_of_service(planner.hosted, self._spec.environment.branch),
                *untested.guessed_engine(planner.own_engine),
                *heads.untested(self._spec.footprint),
                *self._state_hazards,
            ),
            notes=(*heads.notes(self._spec.footprint), *version_hazards.notes(planner, scrubber)),
        )

    def _judge(self, observed: Observed, first: _Made, base: _Made | None) -> RunResult:
        """`base` is a plan without any of the upgrade, if one was made."""
        observed = self._with_guards(observed)
        if self._planner.may_change_anything:
            observed = replace(observed, hazards=(*observed.hazards, *changed_programs(observed, self._scrubber)))
        judgement = judge(observed, self._scrubber)
        if observed.base and judgement.may_be_volatile:
            self._host.progress("Some values differ. Planning both sides again, to see which move by themselves")
            # The two base plans bracket the upgraded one, so what moves with the clock differs between them.
            upgraded = replace(observed.upgraded, plan=self._replan(Side.UPGRADED).plan, again=first.plan)
            again = replace(observed.base, again=self._replan(Side.BASE).plan)
            judgement = judge(replace(observed, upgraded=upgraded, base=again), self._scrubber)
        result = judgement.result
        if not self._stored.managed and any(finding.action is Action.CREATE for finding in result.preexisting):
            raise RunnerError(_WRONG_STATE)
        warnings = engine_warnings.notes(first.warnings, base.warnings if base else None, self._spec.subject)
        copy = self._planner.copy(Side.UPGRADED)
        # The stored state has those whose read the plan put off, and all of an encrypted plan's.
        reads = seen_reads(self._stored.reading | self._reading, copy.dependencies, copy.path, self._scrubber)
        notes = (*result.notes, *map(self._scrubber.scrub, warnings))
        return structs.replace(result, notes=notes, reads=reads, sensitive_outputs=self._stored.sensitive_outputs)

    def _without_subtraction(self, observed: Observed, first: _Made, note: str) -> Observed:
        """A second plan shows which values must stay out of the fingerprints."""
        if not self._stored.managed and any(entry.action is Action.CREATE for entry in first.plan.entries.values()):
            raise RunnerError(_WRONG_STATE)
        again = self._replan(Side.UPGRADED).plan if first.plan.entries else None
        return replace(
            observed,
            upgraded=replace(observed.upgraded, again=again),
            in_base=True,
            converted=_converted(first),
            notes=(note, *observed.notes),
        )

    def _base_of_a_clean_plan(self, first: _Made) -> _Made | None:
        """It is needed only to tell which warnings are new, and what someone's own head keeps an apply from doing."""
        if not (first.warnings or self._planner.may_change_anything):
            return None
        with self._base_is_optional():
            return None if self._planner.same_sides else self._plan(Side.BASE)
        return None

    def _with_guards(self, observed: Observed) -> Observed:
        if not self._planner.moves_modules:
            return observed
        with self._base_is_optional():
            if self._planner.same_sides and not self._planner.may_change_anything:
                return observed
            sides = Configuration(self._tree(Side.BASE)), observed.upgraded.reach.configuration
            guards = removed_guards(
                *sides, self._stored, observed.upgraded.plan.moves, self._scrubber, observed.subject
            )
            notes = map(self._scrubber.scrub, dropped_inputs(*sides, observed.subject))
            return replace(observed, hazards=(*observed.hazards, *guards), notes=(*observed.notes, *notes))
        note = (
            f"The base could not be initialised, so whether the {observed.subject} drops a lifecycle guard "
            "is not known."
        )
        return replace(observed, notes=(*observed.notes, note))

    @contextmanager
    def _base_is_optional(self) -> Iterator[None]:
        """A fix may be what mends the base, and the verdict does not depend on it."""
        try:
            yield
        except TransientError:
            raise
        except RunnerError:
            return

    def _read_stored_state(self) -> None:
        with self._failing(Side.UPGRADED):
            self._tree(Side.UPGRADED)
            self._stored = read_state(self._planner.stored_state())
        secrets.learn_state(self._scrubber, self._stored)
        if self._planner.may_change_anything:
            self._state_hazards = self._compare_states()
        if self._stored.is_empty:
            raise RunnerError(_WRONG_STATE)

    def _compare_states(self) -> tuple[Hazard, ...]:
        of_base = None
        with self._base_is_optional():
            self._tree(Side.BASE)
            of_base = read_state(self._planner.stored_state(Side.BASE))
        if of_base is None:
            return (heads.unknown_base_state(),)
        secrets.learn_state(self._scrubber, of_base)
        heads.require_same_state(self._planner, of_base, self._stored)
        sides = self._tree(Side.BASE), self._tree(Side.UPGRADED)
        return *heads.other_backend(self._planner), *heads.other_encryption(*sides)

    def _replan(self, side: Side) -> _Made:
        with self._failing(side):
            return self._plan(side)

    def _plan(self, side: Side, *, may_settle: bool = False) -> _Made:
        self._tree(side)
        planned = self._planner.plan(side)
        if planned.is_encrypted:
            return self._made_by_show(planned)
        prior = read_planned_state(planned.plan_file)
        self._require_as_stored(prior)
        secrets.learn_marked(self._scrubber, prior)
        if side is Side.UPGRADED:
            self._reading = prior.reading
        as_stored, warnings = prior.same_objects(self._stored), engine_warnings.of_interest(planned.diagnostics)
        if may_settle and not warnings and self._settles(planned, prior, as_stored=as_stored):
            # This settles the verdict. None of the plan's values is reported, so its other secrets need not be known.
            return _Made(Plan(), planned, True, warnings)
        return _Made(self._read(planned), planned, as_stored, warnings)

    def _made_by_show(self, planned: Planned) -> _Made:
        """`show` does not say which state a plan started from. If it is still the pulled one, it was that."""
        self._require_as_stored(read_state(self._planner.stored_state(planned.side)))
        plan = self._read(planned)
        as_stored = State(managed=plan.managed).same_objects(self._stored)
        return _Made(plan, planned, as_stored, engine_warnings.of_interest(planned.diagnostics))

    def _require_as_stored(self, state: State) -> None:
        if (state.lineage, state.serial) != (self._stored.lineage, self._stored.serial):
            raise StateMoved

    def _settles(self, planned: Planned, prior: State, *, as_stored: bool) -> bool:
        if as_stored:
            return self._planner.is_empty(planned)
        # A first refresh often turns null into {}. That hides no rewrite, since neither holds a value.
        return prior.same_objects(self._stored, without_blanks) and self._planner.is_empty(planned, all_decided=True)

    def _read(self, planned: Planned) -> Plan:
        plan = self._planner.read(planned, self._tree(planned.side))
        secrets.learn_marked(self._scrubber, plan)
        if planned.exit_code and not plan.entries:
            raise RunnerError(
                "The engine reports changes, but its plan lists none of a kind that Lockstep knows. "
                "Upgrade Lockstep, or use an older engine."
            )
        return plan

    def _tree(self, side: Side) -> SideOnDisk:
        """Initialise the side, and learn the secrets in its source before a plan can quote them."""
        if side not in self._trees:
            environment = self._spec.environment
            self._trees[side] = tree = self._planner.sources(side)
            stored = {each.name: each.value for each in environment.variables if each.kind is VariableKind.ENV}
            secrets.learn_source(self._scrubber, tree, {**ambient_variables(), **stored, **tree.environment})
        return self._trees[side]

    @contextmanager
    def _failing(self, side: Side) -> Iterator[None]:
        """Add to an error whose fault it is."""
        subject = self._spec.subject
        try:
            yield
        except TransientError:
            raise
        except RunnerError as error:
            if side is Side.BASE:
                blame = f"That is the base, without the {subject}. The {subject} plans, but there is nothing to "
                blame += "compare it with. Repair the base first."
            elif not isinstance(error, EngineError):  # Lockstep's own refusals name their cause
                raise
            else:
                blame = f"An earlier plan of the {subject} worked." if self._upgrade_plans else self._try_base(error)
            hint = self._planner.withheld_hint() if isinstance(error, EngineError) else ""
            raise RunnerError(f"{error}\n{blame}{hint}") from error

    def _try_base(self, failure: RunnerError) -> str:
        self._host.progress(
            f"The {self._spec.subject} does not plan. Trying the base, to see whether it was broken already"
        )
        try:
            self._tree(Side.BASE)
            # Only a plan marks what the providers' schemas call sensitive, and the failure may quote that.
            self._read(self._planner.plan(Side.BASE))
        except TransientError as error:
            return f"Whether the base fails too is not known: {error}"
        except RunnerError as error:
            if str(error) == str(failure):
                return "The base fails too, in the same way, so repair that first."
            return f"The base fails too, so repair that first: {error}"
        return f"The base plans without error, so the {self._spec.subject} causes this."
