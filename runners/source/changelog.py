"""What a module's changelog gained between two releases. It is read as text, in whatever markup it is written."""

import re
from collections import Counter

from runners.source.tree import Tree, ancestors, join

_NAME = re.compile(r"(changelog|changes|history|news|release[-_]?notes|releases)(\.(md|markdown|rst|txt|adoc))?", re.I)
# A Markdown or AsciiDoc heading with a version in it, or a line that begins with one.
_RELEASE_HEADING = re.compile(r"(#|=+ ).{0,200}?\d\.\d|(\[|[Vv]ersion |[Rr]elease )?v?\d{1,9}\.\d{1,9}\.\d")
_LINK_DEFINITION = re.compile(r"\[[^\]]{1,200}\]: +\S+")


def find(tree: Tree, folder: str) -> str:
    """The path of the changelog in the module's folder, or else of the nearest above it. Empty if there is none."""
    for here in ancestors(folder):
        names = [name for name in tree.listing(here).files if _NAME.fullmatch(name)]
        if names:
            return join(here, min(names, key=str.lower))
    return ""


def gained(old: bytes, new: bytes) -> str:
    """The lines that only `new` has, each under the heading of its release."""
    before: dict[str, Counter[str]] = {}
    for heading, lines in _sections(old):
        before.setdefault(heading, Counter()).update(lines)
    shown: list[str] = []
    for heading, lines in _sections(new):
        if heading and heading not in before:
            shown += [heading, *lines]
        elif added := _not_among(lines, before.get(heading, Counter())):
            shown += [heading, *added, ""]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(shown)).strip("\n")


def _not_among(lines: list[str], known: Counter[str]) -> list[str]:
    added = []
    for line in filter(None, lines):
        if known[line]:
            known[line] -= 1
        else:
            added.append(line)
    return added


def _sections(data: bytes) -> list[tuple[str, list[str]]]:
    """Each release's heading with its lines. What comes before the first has an empty heading."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for written in data.decode("utf-8-sig").splitlines():
        line = written.expandtabs(4).rstrip()
        if _LINK_DEFINITION.fullmatch(line):
            continue
        if _RELEASE_HEADING.match(line):
            sections.append((line, []))
        else:
            sections[-1][1].append(line)
    return sections
