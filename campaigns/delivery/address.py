"""Where a repository's pull requests are opened: from its settings, or else from its git address."""

import re
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

from campaigns.models import DeliveryMode, Repository
from runners.errors import RunnerError

# These serve SSH on port 443, and no API.
_WEB_HOSTS = {"ssh.github.com": "github.com", "www.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


@dataclass(frozen=True)
class Address:
    api: str
    project: str
    is_on_git_host: bool  # if so, the token for git may be sent to it


def address_of(repository: Repository, mode: str) -> Address:
    remote = _split(repository.url if "://" in repository.url else re.sub("^([^/:]+):", r"ssh://\1/", repository.url))
    derived = _derived_api(remote, mode)
    api = repository.api_url.strip().rstrip("/") or derived
    if not api:
        raise RunnerError("The git address names no host. Enter the API address, such as https://api.github.com.")
    server = _split(api)
    if server.scheme not in ("http", "https") or not server.hostname or re.search(r"[\s@?#]", api):
        raise RunnerError("Enter an API address such as https://git.example.com/api/v4, without credentials.")
    if not server.path:
        api = _derived_api(server, mode)
    project = (repository.api_project or unquote(remote.path)).strip().strip("/").removesuffix(".git")
    shape = r"[\w-][\w.-]*/[\w.-]+" if mode == DeliveryMode.GITHUB else r"\d+|[\w.+-]+(/[\w.+-]+)+"
    if not re.fullmatch(shape, project) or {".", ".."} & set(project.split("/")):
        raise RunnerError(f"{project!r} does not name a project. Enter the API project, such as team/repo.")
    return Address(api, project, _split(api)[:2] == _split(derived)[:2])


def _derived_api(remote: SplitResult, mode: str) -> str:
    if not remote.hostname:
        return ""
    host = _WEB_HOSTS.get(remote.hostname, remote.hostname)
    is_web = remote.scheme in ("http", "https")
    origin = f"{remote.scheme}://{remote.netloc}" if is_web and host == remote.hostname else f"https://{host}"
    if mode == DeliveryMode.GITLAB:
        return f"{origin}/api/v4"
    if host in ("github.com", "api.github.com") or host.endswith(".ghe.com"):
        return f"https://api.{host.removeprefix('api.')}"
    return f"{origin}/api/v3"


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise RunnerError("The git or API address has a host or port that cannot be read. Correct it.") from None
    return parts
