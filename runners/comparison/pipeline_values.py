"""The changed lines by which a pipeline or a script gives the engine its values. No plan of Lockstep's gets those."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from posixpath import basename

from runners.comparison.difference import Difference
from runners.comparison.further_reads import is_prose
from runners.hcl import Unreadable
from runners.proposals import Gap
from runners.source.engine_entries import MENTIONS_A_TOOL
from runners.source.skipped import is_skipped
from runners.source.tree import Tree, ancestors, parent
from runners.verdict.reach import harmless

_VARIABLE = re.compile(rb"\bTF_(VAR_|WORKSPACE\b|CLI_ARGS)")
# Other tools have these too, so they count only in a file that names the engine.
_OPTION = re.compile(rb"(?<![\w-])--?(var|var-file|backend-config)\b(?!-)|\bworkspace\s+(select|new)\b")
_ATLANTIS = re.compile(rb"\b(workspace|extra_args)\s*:")


def pipeline_values(difference: Difference) -> Iterator[Gap]:
    base, head, within = difference.base.tree, difference.head.tree, difference.spec.within
    for path in difference.changes:
        if harmless.is_terraforms_own(path) or path.endswith((".hcl", ".md")):
            continue
        if is_skipped(parent(path)) or is_prose(head, path) or not _may_serve(path, within):
            continue
        if _lines(base, path) != _lines(head, path):
            message = (
                f"The head changes a variable, var file, backend setting or workspace that {path} gives the engine. "
                "Lockstep does not run that file, so read your pipeline's plan yourself."
            )
            yield Gap(path=path, message=message, is_a_root=False)


def _may_serve(path: str, within: str) -> bool:
    """A pipeline's files lie above the folder that it plans, or in a folder such as `.github`."""
    return within in ancestors(path) or parent(path) in ancestors(within) or path.startswith(".")


def _lines(tree: Tree, path: str) -> Counter[bytes]:
    data = b""
    with suppress(Unreadable):  # this side lacks it, or it is too large for a script
        data = tree.read(path)
    patterns = [_VARIABLE]
    if basename(path).startswith("atlantis."):
        patterns += _OPTION, _ATLANTIS
    elif MENTIONS_A_TOOL.search(data):
        patterns.append(_OPTION)
    lines = (b" ".join(line.split()) for line in data.splitlines())
    return Counter(line for line in lines if not line.startswith(b"#") and any(each.search(line) for each in patterns))
