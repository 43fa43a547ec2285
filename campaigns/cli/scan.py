"""`lockstep scan`: a folder's environments and pins."""

import json
from collections.abc import Iterable
from pathlib import Path

import click
from rich.console import Console
from rich.table import Column, Table

from campaigns.escaping import plain_console, printable
from runners.source import discovery
from runners.source.discovery import Environment, Pin, Problem
from runners.spec import RootKind
from runners.words import counted


@click.command()
@click.argument("path", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")
def scan(path: Path, as_json: bool) -> None:
    """List the environments under PATH, with their stages, engines and pins."""
    with Console(stderr=True).status("Scanning"):
        found = discovery.scan(path)
    if as_json:
        environments = [_environment_json(environment) for environment in found.environments]
        click.echo(json.dumps({"environments": environments, "problems": [vars(p) for p in found.problems]}))
        return
    console = plain_console()
    for environment in found.environments:
        _show(console, environment)
    _show_problems(console, found.problems)
    if not found.environments:
        console.print(
            "No root was found. A root has a backend or cloud block, a provider block, a lock file or tfvars, "
            "or is a Terragrunt unit."
        )
    console.print(f"{counted(len(found.environments), 'environment')}, {counted(len(found.problems), 'problem')}.")


def _environment_json(environment: Environment) -> dict[str, object]:
    engine = str(environment.engine) if environment.engine else None
    internal = ("own_files", "state", "unreadable")
    facts = {name: value for name, value in vars(environment).items() if name not in internal}
    pins = [_pin_json(pin) for pin in environment.pins]
    unknowns = [each.without_kind() for each in environment.unknowns]
    return facts | {"engine": engine, "pins": pins, "unknowns": unknowns}


def _pin_json(pin: Pin) -> dict[str, object]:
    return {name: getattr(pin, name) for name in ("kind", "source", "constraint", "locked", "file", "line")}


def _show(console: Console, environment: Environment) -> None:
    facts = {
        "kind": "" if environment.kind is RootKind.PLAIN else environment.kind,
        "stage": environment.stage or "not guessed",
        "engine": f"{environment.engine}, from {environment.engine_place}" if environment.engine else "from the state",
        "workspace": environment.workspace,
        "var files": ", ".join(environment.var_files),
        "backend files": ", ".join(environment.backend_files),
        "lock file": "yes" if environment.lock_file else "none",
    }
    console.print(printable(environment.name), style="bold")
    console.print(printable("  " + "; ".join(f"{name}: {value}" for name, value in facts.items() if value)))
    lists = {"includes": environment.includes, "depends on": environment.dependencies, "reads": environment.reads}
    for name, paths in lists.items():
        if paths:
            console.print(printable(f"  {name}: {', '.join(paths)}"))
    for unknown in environment.unknowns:
        console.print(printable(f"  {unknown.file}:{unknown.line}: {unknown.message}"), style="dim")
    headers = ("Kind", "Source", "Constraint", "Locked", "Where")
    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, padding=(0, 0, 0, 2))
    for pin in environment.pins:
        cells = pin.kind, pin.source, pin.constraint or "-", pin.locked or "-", f"{pin.file}:{pin.line}"
        table.add_row(*map(printable, cells))
    if environment.pins:
        # A pipe has no width, and a folded path cannot be searched for.
        plain_console(soft_wrap=False, width=None if console.is_terminal else 1000).print(table)
    console.print()


def _show_problems(console: Console, problems: Iterable[Problem]) -> None:
    for problem in problems:
        console.print(printable(f"{problem.file}:{problem.line}: {problem.message}"), style="yellow")
