import json

import pytest

from runners.masking import MASK
from runners.source import changelog, release_notes
from runners.source.release_notes import Package, ReleaseNote
from runners.source.tree import Tree
from runners.spec import UpgradeKind

FIRST = "## [1.0.0] - 2026-01-01\n\n### Fixed\n\n- A typo\n\n[1.0.0]: https://example.test/1\n"
SECOND = "## [1.1.0] - 2026-02-01\n\n### Fixed\n\n- A typo\n- The tags"
NOTE = ReleaseNote(kind=UpgradeKind.MODULE, source="acme/app/aws", old="1.0.0", new="1.1.0")


@pytest.fixture
def compare(repo):
    def note(old, new, folder="."):
        root = repo(
            {f"{side}/{name}": text for side, files in [("a", old), ("b", new)] for name, text in files.items()}
        )
        sides = Package(Tree(root / "a"), folder), Package(Tree(root / "b"), folder)
        return release_notes.with_changes(release_notes.with_changelog(NOTE, *sides, str), *sides, "terraform", str)

    return note


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")], ids=["clean", "bom"])
def test_a_changelog_gives_its_new_releases_however_it_is_saved(newline, encoding):
    new = f"# Changelog\n\n{SECOND}\n\n{FIRST}[1.1.0]: https://example.test/2".replace("\n", newline)
    assert changelog.gained(f"# Changelog\n\n{FIRST}".encode(), new.encode(encoding)) == SECOND


def test_a_changelog_in_another_encoding_is_named_as_such(tmp_path):
    (tmp_path / "CHANGELOG.md").write_text(SECOND, "utf-16")
    package = Package(Tree(tmp_path), ".")
    assert "not saved as UTF-8" in release_notes.with_changelog(NOTE, package, package, str).changelog_error


def test_a_line_added_under_an_old_heading_or_under_none_is_shown():
    assert changelog.gained(b"## 1.0\n- a\n", b"## 1.0\n- a\n- b\n") == "## 1.0\n- b"
    assert changelog.gained(b"- a\n", b"- a\n- a\n- b\n") == "- a\n- b"


def test_the_nearest_changelog_counts_and_a_long_one_is_cut(compare):
    files = {"CHANGELOG.md": "# 2.0\nOf all", "modules/db/Changes.txt": "# 1.1\n" + "x" * 30_000}
    note = compare({"modules/db/main.tf": ""}, files, "modules/db")
    assert (note.changelog_file, note.changelog_is_cut) == ("modules/db/Changes.txt", True)
    assert len(note.changelog) == release_notes.LONGEST_CHANGELOG


def test_a_changelog_that_leads_out_of_its_package_is_not_read(compare, tmp_path):
    (tmp_path / "private").write_text("private")
    note = compare({"main.tf": ""}, {"main.tf": "", "CHANGELOG.md": f"-> {tmp_path}/private"})
    assert not note.changelog
    assert "leads out of" in note.changelog_error


def test_inputs_and_outputs_that_can_break_a_caller_come_first(compare):
    old = """
    variable "size" { default = 1 }
    variable "zone" { default = "a" }
    variable "sep" { default = "a b" }
    variable "tags" { default = { a = 1, b = 2 } }
    output "arn" { value = 1 }
    output "id" { value = a.b.id }
    """
    new = """
    variable "size" { default = 2 }
    variable "zone" {}
    variable "sep" { default = "a  b" }
    variable "name" {}
    variable "extra" { default = null }
    variable "tags" {
      description = "Only laid out anew"
      default = {
        a = 1 # one
        b = 2
      }
    }
    output "id" { value = a.b.name }
    """
    changes = compare({"main.tf": old}, {"main.tf": new}).changes
    assert [(it.side, it.name, it.change, it.is_newly_required) for it in changes] == [
        ("input", "zone", "changed", True),
        ("output", "arn", "removed", False),
        ("input", "name", "added", True),
        ("input", "sep", "changed", False),
        ("input", "size", "changed", False),
        ("output", "id", "changed", False),
        ("input", "extra", "added", False),
    ]
    assert [(it.name, it.before, it.after) for it in changes[5].details] == [("value", "a.b.id", "a.b.name")]


def test_json_and_override_files_count_and_a_sensitive_default_is_masked(compare):
    old = {"main.tf.json": json.dumps({"variable": {"key": {"default": "first-secret"}}})}
    new = old | {"override.tf": 'variable "key" {\n  default = "second-secret"\n  sensitive = true\n}'}
    (change,) = compare(old, new).changes
    assert [(it.name, it.before, it.after) for it in change.details] == [
        ("default", MASK, MASK),
        ("sensitive", "", "true"),
    ]


def test_a_file_that_cannot_be_read_shows_no_removals(compare):
    note = compare({"main.tf": 'variable "a" {}'}, {"main.tf": 'variable "a" {'})
    assert not note.changes
    assert note.changes_error.startswith("At 1.1.0: main.tf:1: cannot be parsed")
