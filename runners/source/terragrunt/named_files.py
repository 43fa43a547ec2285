"""The files that a unit's settings name for others to read: var files, hooks' scripts and paths among its inputs."""

import re
from itertools import zip_longest

from runners.source.patterns import ANYTHING
from runners.source.terragrunt.calls import note_named
from runners.source.terragrunt.files import Files
from runners.source.terragrunt.unit import TOP
from runners.source.terragrunt.values import (
    Place,
    Unknown,
    Value,
    as_string,
    blocks_in,
    cause_in,
    leaves,
    member,
    place_of,
)
from runners.source.tree import ProblemKind, ancestors, is_outside, join
from runners.source.written import Written

_NOT_IN_A_PLAN = ("apply", "destroy", "import", "refresh", "taint", "untaint", "test", "console", "force-unlock")
_READS_NOTHING = ("echo", "printf", "true", "false", "sleep")
_FILE_FLAG = re.compile(r"--?(var-file|backend-config)(=|$)")
_CONFIGURATION = re.compile(r"\.(tf|tofu)\b")
_ABSOLUTE = re.compile(rf"{TOP}[^\s\"'`;|&<>(),]*")


def note_all(files: Files, settings: Value, unit: str, bases: list[str], place: Place) -> None:
    """`bases` are the folders in which a relative path may start, with the unit's first."""
    terraform = member(settings, "terraform")
    for _, block in blocks_in(member(terraform, "extra_arguments")):
        if _bears_on_a_plan(block):
            _note_arguments(files, block, bases, place)
    for kind in "before_hook", "after_hook", "error_hook":
        for label, block in blocks_in(member(terraform, kind)):
            if _bears_on_a_plan(block) and member(block, "if") is not False:
                _note_hook(files, label, block, bases, place)
    for name in "inputs", "generate", "remote_state", "terraform_binary":
        for leaf in leaves(member(settings, name)):
            if isinstance(leaf, Written):
                _note_paths_in(files, leaf, unit, bases if name == "inputs" else [], is_given=name == "inputs")
    if any(map(cause_in, leaves([member(settings, "inputs"), member(settings, "generate")]))):
        _note_hidden(files, unit, bases)


def _note_hidden(files: Files, unit: str, bases: list[str]) -> None:
    """Any unknown may hold a path that went into one, as in `concat(dependency.a.outputs.files, [local.file])`."""
    hidden = files.record.hidden
    # A folder that is a function's own argument, as in `basename(get_repo_root())`, is not passed on.
    in_collections = {id(leaf) for leaf in leaves([each for each in hidden if isinstance(each, list | dict)])}
    for leaf in {id(leaf): leaf for leaf in leaves(hidden) if isinstance(leaf, Written)}.values():
        _note_paths_in(files, leaf, unit, bases, is_given=id(leaf) in in_collections)


def _bears_on_a_plan(block: Value) -> bool:
    commands = leaves(member(block, "commands"))
    return any(not isinstance(command, Written) or command.text not in _NOT_IN_A_PLAN for command in commands)


def _note_arguments(files: Files, block: Value, bases: list[str], place: Place) -> None:
    named = [*leaves(member(block, "required_var_files", [])), *leaves(member(block, "optional_var_files", []))]
    words = list(leaves(member(block, "arguments", [])))
    for variable in leaves(member(block, "env_vars", [])):
        if isinstance(variable, Written):
            words += [variable.part(*word.span()) for word in re.finditer(r"[^\s\"']+", variable.text)]
    for word, following in zip_longest(words, words[1:]):
        if isinstance(word, Unknown) or (isinstance(word, Written) and word.text.startswith(ANYTHING)):
            named.append(word)  # it may be any flag
        elif isinstance(word, Written) and (flag := _FILE_FLAG.match(word.text)):
            named.append(word.part(flag.end(), len(word.text)) if flag[2] else following)
        elif isinstance(word, Written):
            _note_paths_in(files, word, bases[0], bases, is_given=True)
    for name in named:
        if isinstance(name, Written) or (isinstance(name, Unknown) and not name.fails):
            _note_file(files, as_string(name, place), bases)


def _note_file(files: Files, name: Written, bases: list[str]) -> None:
    for base in bases:
        if path := files.pattern(name, base, place_of(name)):
            files.note_read(path)


def _note_hook(files: Files, label: str, block: Value, bases: list[str], place: Place) -> None:
    words = list(leaves(member(block, "execute")))
    program = words[0] if words and isinstance(words[0], Written) else None
    if program and program.text in _READS_NOTHING:
        return
    for base in bases:
        note_named(files, words, base)
    running = (place_of(program) if program else place).unknown(f"hook {label} runs a program")
    files.record.may_read_anything(cause_in(block) or running)
    if any(isinstance(word, Written) and _CONFIGURATION.search(word.text) for word in words):
        message = f"Hook {label} names a configuration file, so it may bring or change pins that are not read."
        files.record.source_hooks[running.place.problem(message, ProblemKind.UNREAD_PIN)] = None


def _note_paths_in(files: Files, string: Written, unit: str, bases: list[str], *, is_given: bool) -> None:
    """`is_given` says that the module gets the string as a variable's value."""
    text = string.text
    absolute = [join(".", "./" + found.removeprefix(TOP)) for found in _ABSOLUTE.findall(text)]
    if text.startswith(f"{TOP}/") and "\n" not in text:  # its name may hold a space
        absolute.append(join(".", "." + text.removeprefix(TOP)))
    is_relative = text.startswith(("./", "../")) and "\n" not in text
    for path in (*absolute, *(join(base, text) for base in bases if is_relative)):
        if not is_outside(path) and path not in ancestors(unit):
            files.note_read(path)
        elif is_given and path in absolute and path != unit:
            files.record.may_read_anything(place_of(string).unknown("the module is given a folder above the unit"))
