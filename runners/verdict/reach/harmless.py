"""What source reach leaves out. Everything that is not named here counts."""

import re
from pathlib import PurePosixPath

from runners.names import LOCK_FILE
from runners.source.version_files import VERSION_FILES
from runners.verdict.reach.configuration import Body

# By the type of the block. A validation or a precondition can stop a plan or an apply, and can change no value.
_PARTS = {
    "variable": {"description", "deprecated", "validation"},
    "output": {"description", "deprecated", "precondition"},
    "provider": {"version"},
    "module": {"version"},
}
_TERRAFORMS_OWN = re.compile(r"\.(tf|tofu|tfvars)(\.json)?$|\.(tf|tofu)(test|mock)\.(hcl|json)$")
# What became the root and its inputs, and the records of having copied it.
_TERRAGRUNTS_OWN = re.compile(
    r"terragrunt(\.stack|\.values)?\.hcl(\.json)?|\.terragrunt-([a-z]+-manifest|source-version)"
)
_NOTICE = re.compile(r"(README|CHANGE(LOG|S)|HISTORY|LICEN[CS]E|COPYING|NOTICE|AUTHORS)|Readme|Changelog")
_PROSE = (".md", ".markdown", ".rst", ".adoc")
_PICTURES = (".png", ".svg", ".jpg", ".jpeg", ".gif")
_HOUSEKEEPING = re.compile(
    r"\.(github|devcontainer|vscode)/.*|\.gitlab-ci\.yml|\.pre-commit-config\.yaml|\.editorconfig|\.gitignore"
    r"|\.releaserc(\.\w+)?|\.tflint\.hcl|\.terraform-docs\.ya?ml|CODEOWNERS|(renovate|\.renovaterc)(\.json5?)?"
)
DOCUMENTATION_FOLDERS = ("docs", "doc", ".github")
EDITORS_FOLDERS = (".devcontainer", ".vscode")


def what_counts(body: Body) -> Body:
    return body.without(*_PARTS.get(body.type, ()))


def is_terraforms_own(name: str) -> bool:
    """These are compared by reach or by the plans, and differ in nearly every upgrade."""
    last = name.rpartition("/")[2]
    return bool(_TERRAFORMS_OWN.search(name) or _TERRAGRUNTS_OWN.fullmatch(last)) or last in (LOCK_FILE, *VERSION_FILES)


def is_housekeeping(name: str) -> bool:
    """What sets up the CI, the linters and the editors of a package's own authors."""
    return bool(_HOUSEKEEPING.fullmatch(name))


def is_documentation(name: str, *, beside_source: bool) -> bool:
    """In any other folder such a file may be content: the page of a site, or a hook that is called `notice`."""
    path = PurePosixPath(name)
    if path.suffix in _PROSE:
        return beside_source or is_notice(name) or path.parts[0] in DOCUMENTATION_FOLDERS
    if path.suffix in _PICTURES:
        return path.parts[0] in DOCUMENTATION_FOLDERS
    return beside_source and is_notice(name) and path.suffix in ("", ".txt")


def is_notice(name: str) -> bool:
    return bool(_NOTICE.fullmatch(PurePosixPath(name).stem))
