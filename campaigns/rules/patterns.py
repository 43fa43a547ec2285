"""What a rule's sources, repositories and releases to skip stand for."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache

from runners.errors import RunnerError
from runners.source.refs import Tag, parse_tag
from runners.source.upgrades import parse_upgrade
from runners.spec import TERRAGRUNT, UpgradeKind

_TOOLS = {
    "terraform": (UpgradeKind.ENGINE, "terraform"),
    "tofu": (UpgradeKind.ENGINE, "tofu"),
    "opentofu": (UpgradeKind.ENGINE, "tofu"),
    TERRAGRUNT: (UpgradeKind.TERRAGRUNT, TERRAGRUNT),
}
_STAR = "0star0"  # stands in for `*` while a pattern is read as an address
_CREDENTIALS = re.compile(r"https?://[^/]*@|://[^/@]*:[^/]*@|[?&]sshkey=", re.IGNORECASE)
_VERSION_PATTERN = re.compile(r"[\w.+/@*-]+", re.ASCII)
_tag = lru_cache(maxsize=16384)(parse_tag)


@lru_cache(maxsize=4096)
def wildcard(text: str) -> re.Pattern[str]:
    """Only `*` is special, and it crosses slashes. Case does not count."""
    return re.compile(translate(re.sub(r"[\[?]", r"[\g<0>]", text)), re.IGNORECASE)


@dataclass(frozen=True)
class SourcePattern:
    names: tuple[tuple[UpgradeKind, re.Pattern[str]], ...]

    def matches(self, kind: str, source: str) -> bool:
        bare = source.removesuffix(".git")
        return any(kind == own_kind and name.match(bare) for own_kind, name in self.names)


@lru_cache(maxsize=4096)
def source_pattern(text: str) -> SourcePattern:
    """An address as `--provider` or `--module` takes it, a pattern of those, or a tool's name.

    No pattern matches a tool, since a new engine needs a change to the pipeline as well.
    """
    if _CREDENTIALS.search(text):
        raise RunnerError("Leave credentials out of a source's address. Lockstep uses each repository's own.")
    if text.lower() in _TOOLS:
        tool, name = _TOOLS[text.lower()]
        return SourcePattern(((tool, wildcard(name)),))
    if "=" in text:
        raise RunnerError(f"{text} names a release, which a rule cannot. Leave it out, or start a campaign for it.")
    spellings = []
    for kind in UpgradeKind.PROVIDER, UpgradeKind.MODULE:
        if "*" in text:
            spellings.append((kind, text))
        with suppress(RunnerError):
            address = parse_upgrade(kind, text.replace("*", _STAR), "1.0.0").source
            spellings.append((kind, address.replace(_STAR, "*")))
    if not spellings or (re.search(r"\s", text) and "/" not in text):
        raise RunnerError(
            f"{text} is not a source. Write one such as hashicorp/aws, github.com/acme/network, hashicorp/* or tofu."
        )
    return SourcePattern(tuple((kind, wildcard(name.removesuffix(".git"))) for kind, name in spellings))


@dataclass(frozen=True)
class Skip:
    source: SourcePattern | None  # None stands for all of the rule's
    version: re.Pattern[str]
    tag: Tag | None  # unless it is a pattern

    def is_for(self, kind: str, source: str) -> bool:
        return self.source is None or self.source.matches(kind, source)

    def matches(self, release: str) -> bool:
        """To skip too much is the safe side. So 5.1 covers 5.1.3, and aws@5.1.0 covers a plain 5.1.0."""
        if self.tag is None:
            return any(self.version.match(spelling) for spelling in _spellings(release))
        own, found = self.tag, _tag(release)
        if found is None or (own.product and found.product and own.product != found.product):
            return False
        parts = own.version.parts
        return found.version.padded(len(parts)) == parts and own.version.prerelease in ("", found.version.prerelease)


@lru_cache(maxsize=4096)
def skip(text: str) -> Skip:
    """VERSION or SOURCE=VERSION, where the version may be a pattern."""
    source, equals, version = (part.strip() for part in text.rpartition("="))
    pattern = source_pattern(source) if equals else None
    is_version = "*" in version or parse_tag(version) is not None
    if not (is_version and _VERSION_PATTERN.fullmatch(version)):
        raise RunnerError("Write each release to skip as a version, such as 5.1.0, 6.* or hashicorp/aws=5.1.0.")
    return Skip(pattern, wildcard(version), parse_tag(version))


@lru_cache(maxsize=16384)
def _spellings(release: str) -> frozenset[str]:
    """With and without its `v` and its prefix."""
    tag = parse_tag(release)
    if tag is None:
        return frozenset([release])
    return frozenset(prefix + v + tag.number for prefix in ("", tag.prefix) for v in ("", "v"))
