"""What an engine says, without the source snippets and values that it quotes, which can be secrets."""

import re
from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct

from runners.errors import RunnerError, TransientError

_SHOWN = 5
_DETAIL_LENGTH = 1500
_HEADING = re.compile(r"^(Error|Warning): (.*)$", re.MULTILINE)
_PLACE = re.compile(r"^ +on (.+?) line (\d+)", re.MULTILINE)
_SNIPPET = re.compile(r"^ +on .+? line \d+.*\n(?:.+\n?)*", re.MULTILINE)
_STRING_KEY = re.compile(r'\["(?:\\.|[^"\\])*"\]')
_NETWORK = re.compile(
    r"dial tcp|i/o timeout|connection (reset|refused|timed out)|no such host|could not resolve host"
    r"|failed to connect to|TLS handshake timeout|Client\.Timeout|context deadline exceeded|Throttling|Rate exceeded"
    r"|Too Many Requests|Bad Gateway|Service Unavailable|Gateway Timeout|status ?code:? (429|50[234])"
    r"|giving up after \d+ attempt\(s\)(?!:)",  # all that the http backend says of a 429 or a 5xx
    re.IGNORECASE,
)


class Diagnostic(Struct, frozen=True, kw_only=True):
    severity: str  # error or warning
    summary: str
    detail: str = ""
    address: str = ""
    file: str = ""  # relative to the root
    line: int = 0

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.address, self.file and f"{self.file}:{self.line}"]))
        heading = f"{self.summary.rstrip('.')} ({place})" if place else self.summary.rstrip(".")
        detail = " ".join(self.detail.split())
        return f"{heading}: {detail[:_DETAIL_LENGTH]}" if detail else f"{heading}."


class EngineError(RunnerError):
    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = tuple(diagnostics)


class TransientEngineError(EngineError, TransientError):
    pass


class _Position(Struct):
    line: int = 0


class _Range(Struct):
    filename: str = ""
    start: _Position = msgspec.field(default_factory=_Position)


class _Diagnostic(Struct):
    severity: str = "error"
    summary: str = ""
    detail: str = ""
    address: str = ""
    range: _Range | None = None


class _Message(Struct):
    text: str = msgspec.field(name="@message", default="")
    type: str = ""
    diagnostic: _Diagnostic | None = None


class JsonStream:
    """Reads `plan -json` a line at a time."""

    def __init__(self, scrub: Callable[[str], str], progress: Callable[[str], None]) -> None:
        self._scrub, self._progress = scrub, progress
        self.diagnostics: list[Diagnostic] = []
        self.other_lines: list[str] = []  # an engine that fails early forgets about -json
        self._reads_a_state = False

    def __call__(self, line: bytes) -> None:
        try:
            message = msgspec.json.decode(line, type=_Message)
        except ValueError:
            self.other_lines.append(line.decode(errors="replace"))
            return
        if found := message.diagnostic:
            place = found.range or _Range()
            self.diagnostics.append(
                Diagnostic(
                    severity=found.severity,
                    summary=self._scrub(found.summary),
                    detail=self._scrub(found.detail),
                    address=self._scrub(found.address),
                    file=self._scrub(place.filename),
                    line=place.start.line,
                )
            )
        elif message.type != "outputs":
            # An id can be a secret that nobody has marked yet. Diagnostics wait for the same reason.
            text = self._scrub(re.sub(r"(?s) \[\w+=.*\]$", "", message.text))
            # So can a new instance's key, once a remote state has given a sensitive output without its mark.
            if self._reads_a_state and not message.type.startswith("refresh_"):
                text = _STRING_KEY.sub("[...]", text)
            self._reads_a_state |= "data.terraform_remote_state." in message.text
            self._progress(text)


def from_text(text: str, scrub: Callable[[str], str]) -> list[Diagnostic]:
    """The diagnostics of a command that has no `-json` in every supported engine."""
    _, *parts = _HEADING.split(text)
    found = []
    for severity, summary, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if "described below" in " ".join(body.split()) and len(parts) > 3:
            continue  # a preamble to the real ones
        place = _PLACE.search(body)
        found.append(
            Diagnostic(
                severity=severity.lower(),
                summary=scrub(summary),
                # Wrapping can break a secret across lines, so it is looked for before and after they are joined.
                detail=scrub(" ".join(scrub(_SNIPPET.sub("", body)).split())),
                file=scrub(place[1]) if place else "",
                line=int(place[2]) if place else 0,
            )
        )
    return found


def failure(title: str, status: int, diagnostics: Sequence[Diagnostic], output: str) -> EngineError:
    """The error for an engine command that failed.

    `output` is scrubbed, and is quoted only where the engine gave no diagnostic, as when it crashed.
    """
    errors = list(dict.fromkeys(str(found) for found in diagnostics if found.severity == "error"))
    if errors[_SHOWN:]:
        errors[_SHOWN:] = [f"And {len(errors) - _SHOWN} more."]
    if errors:
        message = f"{title} failed. " + "\n".join(errors)
    elif status < 0:
        message = f"{title} was ended by signal {-status}. If memory ran out, plan fewer environments at once."
    else:
        message = f"{title} failed with exit status {status}. {' '.join(output.split())[-_DETAIL_LENGTH:]}".rstrip()
    return (TransientEngineError if _NETWORK.search(message) else EngineError)(message, diagnostics)
