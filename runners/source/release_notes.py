"""What is in a release: a module's changelog and its changed inputs and outputs. No verdict depends on it."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from runners.errors import RunnerError
from runners.source import changelog, interface
from runners.source.interface import Detail, InterfaceChange
from runners.source.tree import Tree
from runners.spec import UpgradeKind
from runners.words import shortened

LONGEST_CHANGELOG = 20_000  # characters
MOST_CHANGES = 100  # of inputs and outputs
LONGEST_VALUE = 300
MOST_SUBJECTS = 50


class ReleaseNote(Struct, frozen=True, kw_only=True):
    """The way from one release to another. Every text is scrubbed of secrets."""

    kind: UpgradeKind
    source: str
    subfolder: str = ""
    old: str = ""
    new: str
    old_commit: str = ""
    new_commit: str = ""
    goes_back: bool = False  # to an older release, so the changelog and the commits are those that it undoes
    error: str = ""  # why none of the rest was read

    changelog_file: str = ""
    changelog: str = ""
    changelog_is_cut: bool = False
    changelog_error: str = ""
    subjects: tuple[str, ...] = ()  # of a git module's commits, where no changelog tells of them
    has_more_subjects: bool = False

    changes: tuple[InterfaceChange, ...] = ()
    more_changes: int = 0
    changes_error: str = ""


@dataclass(frozen=True)
class Package:
    """One release's files, and the module's folder among them."""

    tree: Tree
    folder: str


def with_changelog(note: ReleaseNote, old: Package, new: Package, scrub: Callable[[str], str]) -> ReleaseNote:
    earlier, later = (new, old) if note.goes_back else (old, new)
    try:
        earlier_file, file = (changelog.find(side.tree, side.folder) for side in (earlier, later))
        if not file:
            return note
        before = earlier.tree.read(earlier_file) if earlier_file else b""
        text = scrub(changelog.gained(before, later.tree.read(file)))
    except RunnerError as error:
        return replace(note, changelog_error=scrub(str(error)))
    except UnicodeDecodeError:
        return replace(note, changelog_error="It is not saved as UTF-8 in both releases.")
    is_cut = len(text) > LONGEST_CHANGELOG
    return replace(note, changelog_file=file, changelog=text[:LONGEST_CHANGELOG], changelog_is_cut=is_cut)


def with_changes(
    note: ReleaseNote, old: Package, new: Package, engine: str, scrub: Callable[[str], str]
) -> ReleaseNote:
    sides = []
    for version, package in (note.old, old), (note.new, new):
        try:
            sides.append(interface.read(package.tree, package.tree.resolve(package.folder), engine))
        except RunnerError as error:
            return replace(note, changes_error=scrub(f"At {version}: {error}"))

    def shown(text: str) -> str:
        return shortened(scrub(text), LONGEST_VALUE).expandtabs(4)

    found, kept = interface.changes(*sides), []
    for change in found[:MOST_CHANGES]:
        details = tuple(Detail(shown(it.name), shown(it.before), shown(it.after)) for it in change.details[:10])
        kept.append(replace(change, name=shown(change.name), details=details))
    return replace(note, changes=tuple(kept), more_changes=len(found) - len(kept))
