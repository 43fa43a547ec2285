"""Plan a red run again and read its causes. Plans and their values stay in scratch; only scrubbed leads come out."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import msgspec

from runners.diagnosis.advice import Kind
from runners.diagnosis.arguments import argument_leads
from runners.diagnosis.inputs import input_leads
from runners.diagnosis.leads import Lead, lead
from runners.diagnosis.renames import rename_leads
from runners.diagnosis.replacements import replacement_leads
from runners.diagnosis.sources import Source
from runners.diagnosis.unit_files import UnitFiles
from runners.diagnosis.unit_inputs import unit_input_leads
from runners.engine.diagnostics import Diagnostic, EngineError
from runners.errors import RunnerError, TransientError
from runners.host import Host
from runners.host.ambient import ambient_variables
from runners.masking import Scrubber
from runners.plans import documents
from runners.plans.entries import Values
from runners.plans.plan import Plan, parse_plan
from runners.plans.state import read_planned_state, read_state
from runners.result import Action, RunResult, Verdict
from runners.run.checkouts import Side, until_fetched
from runners.run.planner import Planner
from runners.source.terragrunt.loading import load_unit
from runners.spec import RootKind, RunSpec, VariableKind
from runners.verdict import secrets
from runners.verdict.attributes import Attributes, masked_address
from runners.verdict.wording import is_alike_in_plans

_ACCESS = re.compile(
    r"credential|unauthori[sz]ed|forbidden|access ?denied|permission denied|authenticat|ExpiredToken|InvalidClientToken"
    r"|backend|workspace|dial tcp|no such host|connection refused|could not resolve",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"`[^`\n]*`")  # such as a hook's `terraform workspace list`, which was refused
_PROTECTED = "Instance cannot be destroyed"
_MOST_REPLACEMENTS = 50


def access_lead(error: str) -> Lead:
    message = "The failure concerns credentials, the backend or the network, so the change is not at fault."
    return lead(Kind.ACCESS, f"{message} Mend that and plan again.", said=[error])


class Examiner:
    """The scrubber gathers secrets from one examination to the next."""

    def __init__(self, host: Host, scrubber: Scrubber) -> None:
        self._host, self._scrubber = host, scrubber
        self._base_plans = False
        self._init_errors: dict[Side, RunnerError] = {}

    def examine(self, spec: RunSpec, result: RunResult) -> list[Lead]:
        return until_fetched(partial(self._examine, spec, result), self._host)

    def _examine(self, spec: RunSpec, result: RunResult, wanted: frozenset[str]) -> list[Lead]:
        self._init_errors.clear()
        with Planner(spec, self._host, self._scrubber, wanted=wanted) as planner:
            if result.verdict is Verdict.ERROR:
                return self._failure(spec, planner)
            return list(self._changes(spec, planner, result))

    def _changes(self, spec: RunSpec, planner: Planner, result: RunResult) -> Iterator[Lead]:
        actions = {finding.action for finding in result.caused}
        upgraded = self._source(spec, planner, Side.UPGRADED)
        if upgraded.unit_files:
            yield from unit_input_leads(self._source(spec, planner, Side.BASE), upgraded)
        if {Action.CREATE, Action.DELETE} <= actions:
            caused = {finding.address for finding in result.caused}
            yield from rename_leads(self._plan(planner, Side.UPGRADED), caused, upgraded)
        shown = [finding for finding in result.caused if not is_alike_in_plans(finding.reason)]
        if replaced := [finding for finding in shown if finding.action is Action.REPLACE]:
            base = self._source(spec, planner, Side.BASE)
            for finding in replaced[:_MOST_REPLACEMENTS]:
                yield from replacement_leads(finding.address, finding.attributes, base, upgraded)

    def _failure(self, spec: RunSpec, planner: Planner) -> list[Lead]:
        unprepared = {side: _failure_of(partial(planner.copy, side)) for side in (Side.BASE, Side.UPGRADED)}
        if base_failure := unprepared[Side.BASE]:
            return [self._base_lead(base_failure, unprepared[Side.UPGRADED], None)]
        if failure := unprepared[Side.UPGRADED]:
            return [access_lead(str(failure))] if isinstance(failure, TransientError) else []
        base, upgraded = (self._source(spec, planner, side) for side in (Side.BASE, Side.UPGRADED))
        # The base goes first, since its plan marks secrets that the upgrade's failure may quote.
        base_error = None if self._base_plans else self._error(planner, Side.BASE)
        self._base_plans = base_error is None
        error = self._error(planner, Side.UPGRADED)
        if base_error:
            return [self._base_lead(base_error, error, base)]
        if isinstance(error, TransientError):
            return [access_lead(str(error))]
        if error is None:
            empty = not read_state(planner.stored_state()).managed
            return [access_lead("The stored state holds no managed resource.")] if empty else []
        errors = _errors(error)
        leads = [*input_leads(base, upgraded, errors), *argument_leads(upgraded, errors)]
        leads += unit_input_leads(base, upgraded, errors)
        if protected := [each for each in errors if each.summary == _PROTECTED]:
            _failure_of(lambda: leads.extend(self._protected(planner, protected, base, upgraded)))
        rest = [each for each in errors if not any(str(each) in found.cause.engine_message for found in leads)]
        return leads + [_unexplained(each, upgraded) for each in rest]

    def _base_lead(self, base_error: RunnerError, error: RunnerError | None, base: Source | None) -> Lead:
        said = _errors(base_error)
        headings = " ".join(each.summary for each in said) if any(each.file for each in said) else str(base_error)
        if isinstance(base_error, TransientError) or _ACCESS.search(_COMMAND.sub("", headings)):
            return access_lead(str(base_error))
        if error is None:
            message = "The base does not plan, so there is nothing to compare with. The change is not at fault."
        elif str(error) == str(base_error):
            message = "The base fails in the same way without the change, so the change is not at fault."
        else:
            message = "The base fails too, and the change is not at fault for that. Its own error is another."
        place = next((base.place(each.file, each.line) for each in said if base and each.file), None)
        return lead(Kind.BASE_FAILS, f"{message} Repair the base first.", place, said=[str(base_error)])

    def _protected(self, planner: Planner, errors: list[Diagnostic], base: Source, upgraded: Source) -> Iterator[Lead]:
        """The leads in a plan that `prevent_destroy` stopped.

        A plan that `prevent_destroy` stopped proves nothing, but still holds the replacement that it refused.
        """
        shown = planner.show(planner.failed_plan(Side.UPGRADED))
        members = documents.parse(documents.read(shown, "plan"), dict[str, msgspec.Raw], "plan")
        plan = parse_plan(msgspec.json.encode({**members, "errored": False, "complete": True}))
        secrets.learn_marked(self._scrubber, plan)
        for entry in (entry for entry in plan.entries.values() if entry.action is Action.REPLACE):
            changes = Attributes(entry, Values(entry), self._scrubber).changes()
            address = masked_address(entry.address, self._scrubber)
            for found in replacement_leads(address, changes, base, upgraded, errors):
                if found.cause.engine_message:
                    message = f"{found.cause.message} Its prevent_destroy stops the plan."
                    yield replace(found, cause=msgspec.structs.replace(found.cause, message=message))

    def _error(self, planner: Planner, side: Side) -> RunnerError | None:
        # A second `init` in the same folder would fail in another way.
        return self._init_errors.get(side) or _failure_of(lambda: self._plan(planner, side))

    def _plan(self, planner: Planner, side: Side) -> Plan:
        planned = planner.plan(side)
        if not planned.is_encrypted:
            secrets.learn_marked(self._scrubber, read_planned_state(planned.plan_file))
        plan = parse_plan(documents.read(planner.show(planned), "plan"))
        secrets.learn_marked(self._scrubber, plan)
        return plan

    def _source(self, spec: RunSpec, planner: Planner, side: Side) -> Source:
        environment, engine = spec.environment, planner.engines.base if side is Side.BASE else planner.engines.upgraded
        if error := _failure_of(lambda: planner.sources(side)):
            self._init_errors[side] = error
        elif side is Side.UPGRADED:
            _failure_of(lambda: secrets.learn_state(self._scrubber, read_state(planner.stored_state())))
        copy, unit_files = planner.copy(side), None
        if environment.kind is RootKind.TERRAGRUNT:
            repository = planner.repository(side)
            unit = load_unit(repository, repository.resolve(environment.path), environment.stack_file)
            unit_files = UnitFiles(repository, unit, copy.is_remote)
        var_files = planner.var_files(side)
        source = Source(
            copy.folder, copy.path, engine.name, var_files, environment=copy.inputs.env, unit_files=unit_files
        )
        stored = {each.name: each.value for each in environment.variables if each.kind is VariableKind.ENV}
        secrets.learn_source(self._scrubber, source.tree, {**ambient_variables(), **copy.inputs.env, **stored})
        return source


def _unexplained(error: Diagnostic, source: Source) -> Lead:
    place = source.place(error.file, error.line) if error.file else None
    message = "The base plans and the change does not. Lockstep has no explanation beyond the engine's message."
    found = lead(Kind.UNKNOWN, message, place, said=[error])
    return replace(found, in_module=error) if place and not place.editable and error.summary != _PROTECTED else found


def _errors(error: RunnerError) -> list[Diagnostic]:
    found = error.diagnostics if isinstance(error, EngineError) else ()
    return list(dict.fromkeys(each for each in found if each.severity == "error"))


def _failure_of(step: Callable[[], object]) -> RunnerError | None:
    try:
        step()
    except RunnerError as error:
        return error
    return None
