"""Masking by value: a secret is removed wherever it appears, however it is spelt."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from runners.spec import EnvironmentSpec, Remote, RevisionSpec, RunSpec, VariableKind

MASK = "(sensitive)"
SHORTEST = 4  # a shorter secret is found only between quotes, or every "1" in a log would go
_SHORTEST_PART = 8  # of a line or a field of a longer secret

_URL_USER = re.compile(r"(?<=://)[^/\s\"'?#]+(?=@)")
_URL_PARAMETER = re.compile(
    r"[?&](?:sshkey|sig|[\w-]{0,40}(?:token|secret|password|signature|credential|access_key)[\w-]{0,40})=([^&\s\"']+)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"((?:[^"\\\n]|\\.)*)"(\s*[:=])?')
_HEREDOC = re.compile(r"<<-?(\w+)\r?\n(.*?)^[ \t]*\1\b", re.MULTILINE | re.DOTALL)
_ASSIGNED = re.compile(r"^[ \t]*(?:export +)?[\w.-]+[ \t]*[=:][ \t]*(\S.*)$", re.MULTILINE)
_GO_ESCAPES = str.maketrans({"<": r"\u003c", ">": r"\u003e", "&": r"\u0026"})


class Scrubber:
    """Learns secrets and removes them from text. The cost of `scrub` does not grow with their number."""

    def __init__(self) -> None:
        self.sensitive_outputs: set[str] = set()  # names whose values in a remote state are secrets
        self._secrets: set[str] = set()
        self._spellings: set[str] = set()
        self._lengths: dict[str, tuple[int, ...]] = {}  # by a spelling's first characters, longest first

    def add(self, secret: str) -> None:
        if not secret.strip() or secret in self._secrets:
            return
        self._secrets.add(secret)
        if len(secret.strip()) < SHORTEST:
            self._index(json.dumps(secret))
            return
        for part in {secret.strip(), *(part for part in _parts(secret) if len(part) >= _SHORTEST_PART)}:
            for spelling in _spellings(part):
                self._index(spelling)

    def add_document(self, text: str) -> None:
        """Learn a secret file or a structured value, whose fields may be quoted one at a time, however short."""
        self.add(text)
        for field in _fields(text):
            self.add(field)

    def add_new_fields(self, text: str, public: str) -> None:
        """Learn the longer values in a text, except those that `public` holds too."""
        for field in {*_fields(text), *(body for _, body in _HEREDOC.findall(text))}:
            if len(field) >= _SHORTEST_PART and field not in public:
                self.add(field)

    def add_urls(self, text: str) -> None:
        """Learn the credentials of every URL in the text, so that they are found outside it too."""
        for start, end in _url_credentials(text):
            user, _, password = text[start:end].partition(":")
            self.add(password or user)
            self.add(unquote(password or user))

    def holds(self, value: str) -> bool:
        return value in self._secrets

    def scrub(self, text: str) -> str:
        pieces: list[str] = []
        done = 0
        for start, end in sorted([*self._matches(text), *_url_credentials(text)]):
            if start > done or not pieces:  # secrets that touch or overlap share one mask
                pieces += text[done:start], MASK
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def _index(self, spelling: str) -> None:
        if len(spelling) >= SHORTEST:
            self._spellings.add(spelling)
            lengths = self._lengths.get(spelling[:SHORTEST], ())
            if len(spelling) not in lengths:
                self._lengths[spelling[:SHORTEST]] = tuple(sorted((*lengths, len(spelling)), reverse=True))

    def _matches(self, text: str) -> Iterator[tuple[int, int]]:
        lengths = self._lengths
        for start in range(len(text) - SHORTEST + 1 if lengths else 0):
            for length in lengths.get(text[start : start + SHORTEST], ()):
                if (found := text[start : start + length]) in self._spellings:
                    yield start, start + len(found)
                    break


def learn_spec(scrubber: Scrubber, spec: RunSpec | RevisionSpec) -> None:
    """Teach the scrubber a spec's variables, its remote's credentials and the credentials inside its URLs."""
    learn_remote(scrubber, spec.remote)
    for upgrade in spec.upgrades:
        scrubber.add_urls(upgrade.source)
    for environment in (spec.environment,) if isinstance(spec, RunSpec) else spec.environments + spec.bystanders:
        learn_environment(scrubber, environment)


def learn_remote(scrubber: Scrubber, remote: Remote) -> None:
    scrubber.add_urls(remote.url)
    scrubber.add(remote.token)
    scrubber.add(remote.ssh_key)


def learn_environment(scrubber: Scrubber, environment: EnvironmentSpec) -> None:
    scrubber.sensitive_outputs.update(environment.sensitive_outputs)
    for _, value in environment.backend_values:
        scrubber.add_urls(value)
    for variable in environment.variables:
        scrubber.add_urls(variable.value)
        if variable.kind is VariableKind.FILE or variable.value.lstrip().startswith(("{", "[")):
            scrubber.add_document(variable.value)
        else:
            scrubber.add(variable.value)


def _url_credentials(text: str) -> Iterator[tuple[int, int]]:
    if "://" not in text:
        return
    for match in _URL_USER.finditer(text):
        # Over HTTP a lone user name is usually a token. Over SSH it is "git".
        if ":" in match[0] or text.endswith(("http://", "https://"), 0, match.start()):
            yield match.span()
    yield from (match.span(1) for match in _URL_PARAMETER.finditer(text))


def _parts(secret: str) -> Iterator[str]:
    """Logs are scrubbed a line at a time, and `jsondecode` takes a secret apart."""
    yield from (line.strip() for line in secret.splitlines())
    if secret.lstrip().startswith(("{", "[")):
        yield from _fields(secret)


def _fields(text: str) -> Iterator[str]:
    """The values in JSON, HCL, INI, YAML or dotenv text."""
    for quoted, is_key in _QUOTED.findall(text):
        if not is_key:
            yield quoted
            with suppress(ValueError):
                yield json.loads(f'"{quoted}"')
    for value in _ASSIGNED.findall(text):
        if (bare := value.strip("\"', \t\r")) not in ("true", "false", "null", "{", "["):
            yield bare


def _spellings(secret: str) -> set[str]:
    raw = secret.encode(errors="replace")
    spellings = {secret, *_base64_cores(raw)}
    if len(secret) >= _SHORTEST_PART:  # names are often made with `lower` or `upper`
        spellings |= {secret.lower(), secret.upper()}
    if not (secret.isascii() and secret.isalnum()):
        escaped = json.dumps(secret, ensure_ascii=False)[1:-1]
        spellings |= {escaped, escaped.translate(_GO_ESCAPES), json.dumps(secret)[1:-1], json.dumps(escaped)[1:-1]}
        spellings |= {escaped.replace("${", "$${").replace("%{", "%%{")}
        spellings |= {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    return spellings


def _base64_cores(raw: bytes) -> Iterator[str]:
    """Inside longer data a secret starts at one of three offsets; the characters at its edges depend on neighbours."""
    yield base64.b64encode(raw).decode()
    for offset, skipped in enumerate((0, 2, 3)):
        core = base64.b64encode(bytes(offset) + raw).decode()[skipped : (offset + len(raw)) * 4 // 3]
        if len(core) >= _SHORTEST_PART:
            yield core
            yield core.replace("+", "-").replace("/", "_")
