"""The changed lines by which a pipeline or a script gives the engine its values. No plan of Lockstep's gets those."""

import re
from collections.abc import Iterator
from contextlib import suppress
from posixpath import basename, splitext

from runners.comparison.asides import is_prose
from runners.comparison.difference import Difference
from runners.hcl import Unreadable
from runners.proposals import Gap
from runners.source.engine_entries import MENTIONS_A_TOOL
from runners.source.engine_files import only_versions_differ
from runners.source.memory import per_tree
from runners.source.skipped import is_skipped
from runners.source.tree import Tree, ancestors, is_outside, join, parent
from runners.verdict.reach import harmless

_VARIABLE = re.compile(rb"\bTF_(VAR_|WORKSPACE\b|CLI_ARGS)")
# Other tools have these too, so they count only in a file that names the engine.
_OPTION = re.compile(
    rb"(?<![\w-])(--?(var|var-file|backend-config)|-(target|exclude|replace|destroy))\b(?!-)"
    rb"|\bworkspace\s+(select|new)\b"
    rb"|\b(terraform|tofu|terragrunt)(\s+(-\S*|run|run-all))*+\s+(destroy|import|taint|state\s+(rm|mv|push))\b"
)
_ATLANTIS = re.compile(rb"\b(workspace|extra_args)\s*:")
_OF_THE_FORGE = re.compile(rb"\$\{\{\s*(secrets|vars|github)\.[\w.]+\s*\}\}")  # no commit changes these
# The line refers to something, or ends before its value does.
_IS_ELSEWHERE = re.compile(
    rb"[$`{]|(TF_\w+|-(var|var-file|backend-config|target|exclude|replace)|select|new|workspace|extra_args)\W*$"
    rb"|[\[(=,]$"
)
_REFERENCE = re.compile(rb"\$[({ ]*+(?:[\w-]+\.)*+([A-Za-z_][\w-]*)")
_TOOL_PIN = re.compile(rb"(?:- )?(uses(?=:.*@)|image|container|runs-on|[\w-]*version): ", re.IGNORECASE)
_MAY_CALL = ("", ".yml", ".yaml", ".sh", ".mk")


def pipeline_values(difference: Difference) -> Iterator[Gap]:
    base, head, within = difference.base.tree, difference.head.tree, difference.spec.within
    for path in difference.changes:
        if harmless.is_terraforms_own(path) or path.endswith((".hcl", ".md")):
            continue
        if is_skipped(parent(path)) or is_prose(head, path) or not _may_serve(path, within):
            continue
        if change := _change(base, head, path):
            message = (
                f"The head changes {change}. Lockstep does not run that file, so read your pipeline's plan yourself."
            )
            yield Gap(path=path, message=message, is_a_root=False)


def _may_serve(path: str, within: str) -> bool:
    """A pipeline's files lie above the folder that it plans, or in a folder such as `.github`."""
    return within in ancestors(path) or parent(path) in ancestors(within) or path.startswith(".")


def _change(base: Tree, head: Tree, path: str) -> str:
    old, new = _giving(base, path), _giving(head, path)
    if old != new:
        return f"a variable, var file, backend setting, workspace or command that {path} gives the engine"
    is_open = any(map(_is_elsewhere, new))
    if (
        is_open
        and _but_for_pins(base, path) != _but_for_pins(head, path)
        and not only_versions_differ(base, head, path)
    ):
        return f"{path}, which gives the engine a value that any of its lines may set"
    return ""


def _giving(tree: Tree, path: str) -> list[bytes]:
    """The lines that give a value to the engine, or to a file that passes it on. In order, since jobs may swap them."""
    own = set(_giving_directly(tree, path))
    words: set[bytes] = set()
    for word, called in _called(tree, path):
        if passed_on := list(filter(_is_elsewhere, _giving_directly(tree, called))):
            words.update(_REFERENCE.findall(_OF_THE_FORGE.sub(b"", b" ".join(passed_on))))
            if word != b"make":  # which takes its values by name, and serves much else
                words.add(word)
    return [line for line in _lines(tree, path) if line in own or not words.isdisjoint(_words(line))]


@per_tree
def _giving_directly(tree: Tree, path: str) -> list[bytes]:
    lines, patterns = _lines(tree, path), [_VARIABLE]
    if basename(path).startswith("atlantis."):
        patterns += _OPTION, _ATLANTIS
    elif MENTIONS_A_TOOL.search(_content(tree, path)):
        patterns.append(_OPTION)
    return [line for line in lines if any(each.search(line) for each in patterns)]


def _called(tree: Tree, path: str) -> Iterator[tuple[bytes, str]]:
    """The scripts, workflows, actions and Makefiles that it names, each with the word that does."""
    if splitext(path)[1] not in _MAY_CALL:
        return
    for word in {word for line in _lines(tree, path) for word in _words(line) if b"/" in word or word == b"make"}:
        name = "Makefile" if word == b"make" else word.decode().lstrip("/")
        for start in {join(".", name), join(parent(path), name)}:
            for file in start, f"{start}/action.yml", f"{start}/action.yaml":
                if file != path and file.endswith((*_MAY_CALL[1:], "Makefile")) and not is_outside(file):
                    yield word, file


def _is_elsewhere(line: bytes) -> bool:
    return bool(_IS_ELSEWHERE.search(_OF_THE_FORGE.sub(b"x", line)))


def _but_for_pins(tree: Tree, path: str) -> list[bytes]:
    """Without the versions of actions, images and tools, which bots move, unless something refers to that key."""
    files = path, *(called for _, called in _called(tree, path) if _giving_directly(tree, called))
    used = {name for file in files for name in _REFERENCE.findall(_content(tree, file))}
    pins = ((line, _TOOL_PIN.match(line)) for line in _lines(tree, path))
    return [pin[0] if pin and pin[1] not in used else line for line, pin in pins]


def _words(line: bytes) -> list[bytes]:
    return re.findall(rb"[\w./-]+", line)


def _lines(tree: Tree, path: str) -> list[bytes]:
    lines = (b" ".join(line.split()) for line in _content(tree, path).splitlines())
    return [line for line in lines if line and not line.startswith(b"#")]


def _content(tree: Tree, path: str) -> bytes:
    with suppress(Unreadable):  # this side lacks it, or it is too large for a script
        return tree.read(path)
    return b""
