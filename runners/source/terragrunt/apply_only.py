"""What a unit's files give an apply, and not the plan that Lockstep makes."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from runners.source.terragrunt.unit import Unit
from runners.source.terragrunt.values import Value, blocks_in, causes_in, leaves, member, options
from runners.source.written import Written

_SETS_VALUES = re.compile(r"--?var(-file)?(=|$)")
ASKS_FOR_THE_COMMAND = ("get_terraform_command()", "get_terraform_cli_args()")
_ONLY_PRINT = ("echo", "printf", "true", "false", "sleep")


def other_values(unit: Unit) -> Iterator[str]:
    """Names for the settings by which an apply may get values that a plan does not."""
    terraform = member(unit.settings, "terraform")
    blocks = list(blocks_in(member(terraform, "extra_arguments")))
    planned = {value for _, block in blocks for value in _values(block, "plan")}
    for label, block in blocks:
        if not planned.issuperset(_values(block, "apply")):
            yield f'extra_arguments "{label}"'
    hooks = {label: block for label, block in blocks_in(member(terraform, "before_hook")) if runs_in_an_apply(block)}
    yield from (f'before_hook "{label}"' for label, block in hooks.items() if not _is_for(block, "plan"))
    settings = {name: member(unit.settings, name) for name in ("inputs", "generate", "remote_state")}
    settings |= {name: member(terraform, name) for name in ("source", "extra_arguments")}
    for name, value in (settings | {"before_hook": hooks}).items():
        for cause in causes_in(value):
            yield from (f"{call} in `{name}`" for call in ASKS_FOR_THE_COMMAND if call in cause.reason)


def runs_in_an_apply(hook: Value) -> bool:
    """Whether it does more than print there. Before an apply, it could write a var file or edit the module."""
    program = next(_texts(member(hook, "execute")), "")
    return _is_for(hook, "apply") and member(hook, "if") is not False and program not in _ONLY_PRINT


def _is_for(block: Value, command: str) -> bool:
    """A list that is not written out, such as that of the commands that need variables, is taken to have both."""
    return any(not isinstance(each, Written) or each.text == command for each in leaves(member(block, "commands", [])))


def _values(block: Value, command: str) -> Iterator[str]:
    """Each option and variable of the block that may set one of the module's variables for the command."""
    if not _is_for(block, command):
        return
    for name in "required_var_files", "optional_var_files":
        yield from (f"var-file={text}" for text in _texts(member(block, name, [])))
    yield from _options(list(_texts(member(block, "arguments", []))))
    for variables in options(member(block, "env_vars", {})):
        for name, value in variables.items() if isinstance(variables, dict) else ():
            text = " ".join(_texts(value))
            if name in ("TF_CLI_ARGS", f"TF_CLI_ARGS_{command}"):
                yield from _options(text.split())
            elif name.startswith("TF_VAR_") or name == "TF_WORKSPACE":
                yield f"{name}={text}"


def _options(words: list[str]) -> Iterator[str]:
    for word, following in zip_longest(words, words[1:]):
        if _SETS_VALUES.match(word):
            yield (word if "=" in word else f"{word}={following}").lstrip("-")


def _texts(value: Value) -> Iterator[str]:
    """What is no string is given as a text too, which is equal for one value."""
    for leaf in leaves(value):
        yield leaf.text if isinstance(leaf, Written) else str(getattr(leaf, "reason", leaf))
