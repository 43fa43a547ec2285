"""The results of `lockstep check`, for a terminal and for a pull request comment."""

from collections.abc import Callable, Iterator, Sequence

from rich.console import Console
from rich.text import Text

from campaigns.escaping import code_span, fence_for, harmless, prose
from runners.proposals import PinMove
from runners.result import AttributeChange, Finding, Hazard, RunResult, Verdict
from runners.spec import EnvironmentSpec
from runners.words import listed, shortened

Results = Sequence[tuple[EnvironmentSpec, RunResult]]

MOST_LISTED = 10  # addresses of one hazard, or of folded findings in a terminal
MARKDOWN_LIMIT = 60_000  # characters; GitHub refuses a comment of more than 65,536
_LONGEST_CELL = 500
_FORCES = "forces replacement"
_NOTHING_AFFECTED = "No environment is affected. Passes"


def print_moves(moves: Sequence[PinMove], console: Console) -> None:
    for line in _move_lines(moves, str):
        console.print(_line(line, "dim"), soft_wrap=True)
    if moves:
        console.print()


def comparison_markdown(moves: Sequence[PinMove], notes: Sequence[str]) -> str:
    """What comes before a comparison's results. Whoever reads a comment does not see standard error."""
    lines = [*_move_lines(moves, code_span), *(f"Note: {prose(note)}" for note in notes[:MOST_LISTED])]
    return "\n".join(f"- {line}" for line in lines)


def print_report(results: Results, console: Console) -> None:
    if not results:
        console.print(Text(_NOTHING_AFFECTED, "green"))
    for position, (environment, result) in enumerate(results):
        if position:
            console.print()
        style = "green" if result.passes else "red"
        name, status = harmless(environment.name), f"{_status(result)} ({result.verdict})"
        # Left to the terminal to wrap, so that an address or a value can be copied and searched for.
        console.print(Text.assemble((f"{name}: {result.summary}.", "bold"), " ", (status, style)), soft_wrap=True)
        for indent, text in (*_terminal_lines(result), (2, _line(_engine(environment), "dim"))):
            for line in text.split():
                console.print(Text(" " * indent) + line, soft_wrap=True)
    if len(results) > 1:
        console.print(Text(f"\n{_total(results)}", "bold"))


def markdown(results: Results, opening: str = "") -> str:
    """The results as Markdown.

    Every environment keeps its sentence. Details that would pass the size limit are left out, and it says so.
    """
    heads = [
        f"### {code_span(environment.name)}: {result.summary}\n\n**{_status(result)}** (`{result.verdict}`)"
        f" · {prose(_engine(environment))}"
        for environment, result in results
    ]
    room = MARKDOWN_LIMIT - len(opening) - sum(len(head) + 100 for head in heads)
    details: dict[int, list[str]] = {}
    for position in sorted(range(len(results)), key=lambda position: results[position][1].passes):
        kept = details[position] = []
        for block in _markdown_blocks(results[position][1]):
            if len(block) + 2 > room:
                kept.append("*More is left out here. Run `lockstep check` to see all of it.*")
                break
            kept.append(block)
            room -= len(block) + 2
    total = [f"**{_total(results)}**"] if len(results) > 1 else []
    body = [block for i, head in enumerate(heads) for block in (head, *details[i])] or [f"**{_NOTHING_AFFECTED}**"]
    return "\n\n".join(filter(None, [*total, opening, *body])) + "\n"


def _move_lines(moves: Sequence[PinMove], quoted: Callable[[str], str]) -> Iterator[str]:
    files: dict[tuple[str, str, str], list[str]] = {}
    for move in moves:
        files.setdefault((move.source, move.old, move.new), []).append(move.file)
    for (source, old, new), names in list(files.items())[:MOST_LISTED]:
        was, becomes = (quoted(version) if version else "no pin" for version in (old, new))
        yield f"{quoted(source)} moves from {was} to {becomes} in {listed(map(quoted, names))}"
    if len(files) > MOST_LISTED:
        yield f"And {len(files) - MOST_LISTED:,} more pins move."


def _engine(environment: EnvironmentSpec) -> str:
    return f"Engine: {environment.engine}, {environment.engine_origin.in_words(environment.engine_place)}"


def _status(result: RunResult) -> str:
    if result.passes:
        return "Passes"
    return "Error" if result.verdict is Verdict.ERROR else "Does not pass"


def _total(results: Results) -> str:
    return f"{sum(result.passes for _, result in results)} of {len(results)} environments pass."


def _folds(result: RunResult) -> list[tuple[str, Sequence[Finding]]]:
    groups = ("There before", result.preexisting), ("Resolved", result.resolved)
    return [(f"{title} ({len(findings):,})", findings) for title, findings in groups if findings]


def _hazard_title(hazard: Hazard) -> str:
    return "Blocking hazard" if hazard.blocks else "Warning"


def _line(text: str, style: str = "") -> Text:
    return Text.assemble((harmless(text), style))


def _terminal_lines(result: RunResult) -> Iterator[tuple[int, Text]]:
    if result.error:
        yield 2, _line(result.error)
    for finding in result.caused:
        origin = f" (was {finding.previous_address})" if finding.previous_address else ""
        yield 2, _line(f"{finding.action} ", "red" if finding.blocks else "cyan") + _line(finding.address + origin)
        yield 4, _line(finding.reason)
        for change in finding.attributes:
            forces = _line(f"  # {_FORCES}" if change.forces_replacement else "", "red")
            yield 6, _line(f"{change.path}: {change.before} -> {change.after}") + forces
    for hazard in result.hazards:
        yield 2, _line(f"{_hazard_title(hazard)}: {hazard.kind}", "red" if hazard.blocks else "yellow")
        yield 4, _line(hazard.message)
        if hazard.addresses:
            yield 6, _line(listed(hazard.addresses, MOST_LISTED))
    for note in result.notes:
        yield 2, _line(f"Note: {note}")
    for title, findings in _folds(result):
        named = listed((f"{finding.action} {finding.address}" for finding in findings), MOST_LISTED)
        yield 2, _line(f"{title}: {named}", "dim")


def _markdown_blocks(result: RunResult) -> Iterator[str]:
    if result.error:
        fence = fence_for(result.error, 3)
        yield f"{fence}text\n{harmless(result.error)}\n{fence}"
    for finding in result.caused:
        origin = f" (was {code_span(finding.previous_address)})" if finding.previous_address else ""
        yield f"**{finding.action}** {code_span(finding.address)}{origin}: {prose(finding.reason)}"
        if finding.attributes:
            yield "\n".join(map(_markdown_change, finding.attributes))
    for hazard in result.hazards:
        addresses = f" {listed(map(code_span, hazard.addresses), MOST_LISTED)}" if hazard.addresses else ""
        yield f"> **{_hazard_title(hazard)}** `{hazard.kind}`: {prose(hazard.message)}{addresses}"
    for note in result.notes:
        yield f"Note: {prose(note)}"
    for title, findings in _folds(result):
        rows = [f"- {finding.action} {code_span(finding.address)}" for finding in findings[:100]]
        rows += [f"- and {len(findings) - len(rows):,} more"] if len(findings) > len(rows) else []
        yield "\n".join([f"<details><summary>{title}</summary>", "", *rows, "", "</details>"])


def _markdown_change(change: AttributeChange) -> str:
    before, after = (shortened(value, _LONGEST_CELL) for value in (change.before, change.after))
    forces = f" **{_FORCES}**" if change.forces_replacement else ""
    return f"- {code_span(change.path)}: {code_span(before)} → {code_span(after)}{forces}"
