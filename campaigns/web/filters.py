"""Template filters."""

from collections.abc import Iterator
from datetime import UTC, datetime

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.utils.html import format_html

from campaigns import gate

register = template.Library()
register.filter("names", gate.names)

# Each state's tone, and a sign and words so that colour never stands alone.
_STATES = {
    "no_changes": ("good", "✓", "No changes"),
    "preexisting_only": ("good", "✓", "No new changes"),
    "moves_only": ("good", "✓", "Moves only"),
    "state_only": ("warn", "▲", "State changes"),
    "hazard": ("warn", "▲", "Hazard"),
    "changes": ("warn", "▲", "Changes"),
    "destructive": ("bad", "✕", "Destructive"),
    "error": ("bad", "!", "Error"),
    "failed": ("bad", "!", "Failed"),
    "blocked": ("bad", "✕", "Blocked"),
    "approval": ("warn", "●", "Needs approval"),
    "ready": ("good", "▶", "Ready"),
    "open": ("busy", "●", "Open"),
    "running": ("busy", "◐", "Running"),
    "pending": ("busy", "◐", "Pushing"),
    "queued": ("idle", "○", "Queued"),
    "waiting": ("idle", "○", "Waiting"),
    "unplanned": ("idle", "○", "Not planned"),
    "promoted": ("good", "✓", "Promoted"),
    "delivered": ("good", "✓", "Delivered"),
    "merged": ("busy", "●", "Merged"),
    "confirmed": ("good", "✓", "Confirmed"),
    "complete": ("good", "✓", "Complete"),
}
_ACTION_TONES = {"delete": "bad", "replace": "bad", "move": "idle"}
_DIFF_TONES = {"+": "added", "-": "removed", "@": "hunk"}


def _look(state: str) -> tuple[str, str, str]:
    return _STATES.get(state, ("idle", "·", state.capitalize()))


@register.filter
def badge(state: str) -> str:
    return format_html('<span class="badge {}"><span aria-hidden="true">{}</span> {}</span>', *_look(state))


@register.filter
def tone(state: str) -> str:
    return _look(state)[0]


@register.filter
def action(name: str) -> str:
    return format_html('<span class="action {}">{}</span>', _ACTION_TONES.get(name, "warn"), name.replace("_", " "))


@register.filter
def when(moment: datetime | None) -> str:
    if moment is None:
        return ""
    exact = moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, naturaltime(moment))


@register.filter
def diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each line with its class, from the first hunk on, since the page names the file."""
    for line in diff[diff.find("\n@@") + 1 :].removesuffix("\n").split("\n"):
        yield _DIFF_TONES.get(line[:1], ""), line.removesuffix("\r")
