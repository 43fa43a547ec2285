"""An event's kind and data, in words."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from runners.spec import UpgradeKind
from runners.words import counted

_KINDS = {
    "review.approval": "Approved",
    "review.rejection": "Rejected",
    "review.waiver": "Waived findings",
    "review.exclusion": "Excluded an environment",
    "rollout.merged": "Merged",
    "outputs.settled": "Changed outputs settled",
    "rollout.confirmed": "Confirmed",
    "rollout.reverted": "Reverted",
    "fleet.promoted": "Fleet's promotion asked for",
    "run.ended": "Plan ended",
    "run.cancelled": "Plan cancelled",
    "export.events": "Events exported",
    "export.changes": "Change report exported",
    "export.evidence": "Evidence exported",
}
_LABELS = {"stage_id": "Stage", "digest": "Evidence digest", "heads": "Commits", "last_id": "Up to event"}
# Lists of ids or hashes, which say nothing to a reader. The exports have them.
_COUNTED = {"chosen": "environment", "runs": "plan", "reviews": "review", "fingerprints": "finding"}
# These hold one of Lockstep's own words. Other text may be a person's, and stays as it is.
_TERMS = ("verdict", "status", "delivery_mode", "engine_origin")
_MOST_LISTED = 200
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)")


def kind_in_words(kind: str) -> str:
    return _KINDS.get(kind) or re.sub(r"[._]", " ", kind).capitalize()


def facts(data: Mapping[str, Any], stages: Mapping[int, str]) -> list[tuple[str, str]]:
    """A label and a value for each entry that is not empty. `stages` has the names of the stages, by id."""
    return [(_label(name), _words(name, value, stages)) for name, value in data.items() if not _is_empty(value)]


def _is_empty(value: Any) -> bool:
    if isinstance(value, dict):
        return all(each == [] for each in value.values())
    return value in (None, "", [])


def _label(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def _words(name: str, value: Any, stages: Mapping[int, str]) -> str:
    if value in (None, "", [], {}):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        if name in _COUNTED and all(isinstance(each, int) or name == "fingerprints" for each in value):
            return counted(len(value), _COUNTED[name])
        shown = ", ".join(_words(name, each, stages) for each in value[:_MOST_LISTED])
        rest = len(value) - _MOST_LISTED
        return f"{shown} and {rest:,} more, which the API and the exports list" if rest > 0 else shown
    if isinstance(value, dict):
        return _members(name, value, stages)
    if name == "stage_id":
        return stages.get(value, "one that was removed since")
    return _text(name, str(value))


def _members(name: str, value: Mapping[str, Any], stages: Mapping[int, str]) -> str:
    if value.keys() >= {"kind", "source", "target"}:
        return "init -upgrade" if value["kind"] == UpgradeKind.INIT_UPGRADE else f"{value['source']} {value['target']}"
    # These are keyed by a branch, a stage or an argument, whose spelling matters.
    keeps_keys = name in ("heads", "base_commits", "patches", "policies", "backend_values")
    parts = []
    for key, member in value.items():
        label, words = key if keeps_keys else _label(key).lower(), _words(key, member, stages)
        parts.append(f"{label} ({words})" if isinstance(member, dict) else f"{label}: {words}")
    return "; ".join(parts)


def _text(name: str, text: str) -> str:
    if name in ("comment", "reason", "text"):
        return text
    if _HASH.fullmatch(text):
        return text[:12]
    if _TIME.fullmatch(text):
        with suppress(ValueError):
            return f"{datetime.fromisoformat(text).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return text.replace("_", " ") if name in _TERMS else text
