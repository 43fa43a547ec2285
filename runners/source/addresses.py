"""One name for each provider and each module package, however it is spelled."""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from urllib.parse import unquote

from runners.errors import RunnerError
from runners.source.refs import short_ref
from runners.spec import REGISTRY_HOSTS

_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?|localhost(?::\d+)?"
_NAME = r"[a-z0-9][a-z0-9_-]*"
_PROVIDER = re.compile(rf"(?:(?:(?P<host>{_HOST})/)?(?P<namespace>{_NAME}|-)/)?(?P<type>{_NAME})")
_REGISTRY_MODULE = re.compile(rf"(?:(?P<host>{_HOST})/)?(?P<path>{_NAME}/{_NAME}/[a-z0-9]+)")
_URL = re.compile(r"(?P<scheme>[a-z+]+)://(?:[^/]*@)?(?P<host>[^/:@]*)(?::\d+)?[/:](?P<path>.*)", re.IGNORECASE)
_SCP = re.compile(r"[\w.-]+@(?P<host>[\w.-]+):(?P<path>.+)")
_SHORTHAND = re.compile(r"(?P<host>\w[\w.-]*)/(?P<path>[^\s:@]+)")
_REF = re.compile(r"[?&]ref=((?:(?!//)[^&])*)")
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2|txz|gz|bz2|xz)$|^[^/]*(amazonaws|googleapis)\.com/(?!v1/repos/)")
_FORGES = ("github.com", "bitbucket.org")
_HOST_ALIASES = {"www.github.com": "github.com", "ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


@lru_cache(maxsize=1024)
def provider_source(text: str) -> str:
    """`hashicorp/random` for every spelling on a default host; other hosts are kept."""
    match = _PROVIDER.fullmatch("/".join(part.strip() for part in text.lower().split("/")))
    if not match:
        raise RunnerError(f"{text.strip()!r} is not a provider address. Write one such as hashicorp/aws.")
    namespace = "hashicorp" if match["namespace"] in (None, "-") else match["namespace"]
    return _on_host(match["host"], f"{namespace}/{match['type']}")


def provider_address(source: str, default_host: str) -> str:
    """The address with its host, as a lock file has it. A host that is written out is kept."""
    source = source.strip().lower()
    return source if source.count("/") == 2 else f"{default_host}/{provider_source(source)}"


class SourceKind(StrEnum):
    LOCAL = "local"
    REGISTRY = "registry"
    GIT = "git"
    OTHER = "other"  # an archive, a bucket or Mercurial, whose versions Lockstep cannot move


@dataclass(frozen=True, slots=True)
class ModuleSource:
    kind: SourceKind
    package: str  # equal for equal packages, and free of credentials; a local source's path
    subfolder: str = ""
    written_ref: str = ""
    ref_span: tuple[int, int] = (0, 0)  # in characters of the source
    clone_url: str = field(default="", repr=False)  # as written, so it may hold credentials

    @property
    def ref(self) -> str:
        return short_ref(self.written_ref)


@lru_cache(maxsize=4096)
def module_source(text: str) -> ModuleSource:
    """Also reads the `package` of an earlier result, and gives the same package again."""
    if text in (".", "..") or text.startswith(("./", "../", ".\\", "..\\")):
        return ModuleSource(SourceKind.LOCAL, text.replace("\\", "/"))
    forced = re.match(r"(\w+)::", text)
    getter = forced[1].lower() if forced else ""
    location, subfolder = _split_subfolder(text[forced.end() if forced else 0 :].partition("?")[0])
    registry = _REGISTRY_MODULE.fullmatch(location.lower())
    if registry and not getter and registry["host"] not in _FORGES:
        return ModuleSource(SourceKind.REGISTRY, _on_host(registry["host"], registry["path"]), subfolder)
    ref = _REF.search(text)
    git = _git_source(location, subfolder, certain=bool(getter or ref)) if getter in ("", "git") else None
    if git is None:
        package = re.sub(r"(?<=://)[^/]*@", "", location)
        return ModuleSource(SourceKind.OTHER, f"{getter}::{package}" if getter else package, subfolder)
    return replace(git, written_ref=unquote(ref[1]), ref_span=ref.span(1)) if ref else git


def _git_source(location: str, subfolder: str, *, certain: bool) -> ModuleSource | None:
    if location.startswith("file://") or (certain and location.startswith("/")):
        path = location.removeprefix("file://").rstrip("/").removesuffix(".git").rstrip("/")
        return ModuleSource(SourceKind.GIT, f"git::file://{path}", subfolder, clone_url=location) if certain else None
    match = _URL.fullmatch(location) or _SCP.fullmatch(location) or _SHORTHAND.fullmatch(location)
    if not match:
        return None
    host, path = _HOST_ALIASES.get(match["host"].lower(), match["host"].lower()), match["path"].strip("/")
    if not certain and (_ARCHIVE.search(f"{host}/{path}") or not _looks_like_git(match, host, path)):
        return None
    if match.re is _SHORTHAND and host in _FORGES:
        parts = path.split("/")
        path, subfolder = "/".join(parts[:2]), "/".join(filter(None, [*parts[2:], subfolder]))
        location = f"https://{host}/{path.removesuffix('.git')}.git"
    elif match.re is _SHORTHAND:
        location = f"https://{location}"
    return ModuleSource(SourceKind.GIT, _git_package(host, path), subfolder, clone_url=location)


def _looks_like_git(match: re.Match[str], host: str, path: str) -> bool:
    if path.endswith(".git") or host in _FORGES or match.re is _SCP:
        return True
    return "." in host if match.re is _SHORTHAND else match["scheme"].lower() in ("ssh", "git")


def _git_package(host: str, path: str) -> str:
    path = path.lower().removesuffix(".git")
    if host == "ssh.dev.azure.com":
        project, _, repository = path.removeprefix("v3/").rpartition("/")
        host, path = "dev.azure.com", f"{project}/_git/{repository}"
    package = f"{host}/{path}"
    # The suffix keeps a repository such as gitlab.com/group/team/network from reading as a registry address.
    return f"{package}.git" if "." not in host or _REGISTRY_MODULE.fullmatch(package) else package


def _split_subfolder(location: str) -> tuple[str, str]:
    start = location.find("://") + 3 if "://" in location else 0
    package, _, subfolder = location[start:].partition("//")
    return location[:start] + package, subfolder.strip("/")


def _on_host(host: str | None, path: str) -> str:
    return path if host is None or host in REGISTRY_HOSTS.values() else f"{host}/{path}"
