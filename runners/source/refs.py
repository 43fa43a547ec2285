"""What a git ref is: a version tag, a commit, or something that floats."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from runners.source.constraints import Version

_TAG = re.compile(
    r"(?P<product>(?:[\w./@-]*?[-_/@])??)(?P<v>[vV]?)"
    r"(?P<number>\d{1,18}(?:\.\d{1,18})*(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?)",
    re.ASCII,
)
_DOTTED_TAG = re.compile(_TAG.pattern.replace(r"(?:\.\d{1,18})*", r"(?:\.\d{1,18})+"), re.ASCII)
_PRERELEASE = re.compile(r"(|(alpha|beta|rc|pre|dev)[\d.-]*)", re.IGNORECASE)
_BRANCH_FOLDER = re.compile(r"(refs|heads|feat|feature|fix|bugfix|hotfix|chore|renovate|dependabot)/")


@dataclass(frozen=True)
class Tag:
    """`api-v1.2.0` is the product `api-`, the letter `v` and a number."""

    product: str
    v: str
    number: str

    @property
    def version(self) -> Version:
        return Version.parse(self.number)

    @property
    def is_release(self) -> bool:
        """False for what is more likely a branch, such as `release-1.2`, `12-fix-dns` or `feature/v1.2.0`."""
        parts, suffix = len(self.version.parts), self.version.prerelease
        if not self.product:
            return parts > 1 or not re.search("[A-Za-z]", suffix)
        return parts >= 3 and bool(_PRERELEASE.fullmatch(suffix)) and not _BRANCH_FOLDER.match(self.product)

    def __str__(self) -> str:
        return self.product + self.v + self.number


def short_ref(ref: str) -> str:
    """Git reads `tags/v1.0.0` and `refs/tags/v1.0.0` as the tag `v1.0.0`."""
    return ref.removeprefix("refs/tags/").removeprefix("tags/")


def parse_tag(ref: str) -> Tag | None:
    if len(ref) > 255 or is_commit(ref):
        return None
    ref = short_ref(ref)
    # A dotted number is tried first, so that the 2 of `route-2-1.0.0` stays in the product.
    match = _DOTTED_TAG.fullmatch(ref) or _TAG.fullmatch(ref)
    return Tag(match["product"], match["v"], match["number"]) if match else None


def is_commit(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{7,64}", ref)) and (len(ref) >= 40 or not ref.isdigit())


def is_floating(ref: str) -> bool:
    """True for a branch, or no ref at all."""
    tag = parse_tag(ref)
    return not is_commit(ref) and not (tag and tag.is_release)


def find_tag(target: str, tags: Iterable[str]) -> str | None:
    """The tag that a typed target means: itself, or the same with or without its `v`."""
    names, wanted = list(tags), parse_tag(target)
    if target in names:
        return target
    spellings = [wanted.product + v + wanted.number for v in ("v", "", "V")] if wanted else []
    return next((name for name in spellings if name in names), None)
