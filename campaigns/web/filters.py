"""Template filters."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.core.paginator import Page
from django.http import HttpRequest, QueryDict
from django.urls import reverse
from django.utils.html import format_html

from campaigns import escaping
from campaigns.gate import checks
from campaigns.web import listings, pages
from runners.source import addresses

register = template.Library()
register.filter("names", checks.names)
register.filter("short_name", addresses.short_name)
register.filter("short_label", addresses.short_label)
register.filter("harmless", escaping.harmless)
register.filter("options", listings.options)

# Each state's tone, and a sign and words so that colour is never the only signal.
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
    "waived": ("warn", "✓", "Waived"),
    "cancelled": ("warn", "■", "Cancelled"),
    "proven": ("good", "✓", "Proven"),
    "unproven": ("warn", "▲", "Does not pass"),
    "right_granted": ("good", "✓", "Granted"),
    "right_missing": ("bad", "✕", "Missing"),
    "right_unknown": ("warn", "?", "Cannot tell"),
    "in_use": ("good", "✓", "In use"),
    "unaccepted": ("warn", "●", "Not accepted"),
    "ready": ("good", "▶", "Ready"),
    "open": ("busy", "●", "Open"),
    "running": ("busy", "◐", "Running"),
    "pending": ("busy", "◐", "Pushing"),
    "serving": ("good", "✓", "Serving"),
    "draining": ("busy", "◐", "Draining"),
    "silent": ("bad", "!", "Silent"),
    "queued": ("idle", "○", "Queued"),
    "waiting": ("idle", "○", "Waiting"),
    "unplanned": ("idle", "○", "Not planned"),
    "nothing_to_merge": ("idle", "○", "Nothing to merge"),
    "overtaken": ("warn", "»", "Overtaken"),
    "left_behind": ("warn", "▲", "Left behind"),
    "promoted": ("good", "✓", "Promoted"),
    "delivered": ("good", "✓", "Delivered"),
    "merged": ("busy", "●", "Merged"),
    "confirmed": ("good", "✓", "Confirmed"),
    "complete": ("good", "✓", "Complete"),
    "building": ("busy", "◐", "Building"),
    "planning": ("busy", "◐", "Planning"),
    "unallowed": ("warn", "●", "Needs an operator"),
    "passes": ("good", "✓", "Passes"),
    "unaffected": ("good", "✓", "Affects nothing"),
    "fails": ("bad", "✕", "Does not pass"),
    "verified": ("good", "✓", "Verified"),
    "broken": ("bad", "✕", "Broken"),
}
_ACTION_TONES = {"delete": "bad", "replace": "bad", "move": "idle"}
# The part of the main menu that a page belongs to, by its own name or else by how its address begins.
_SECTIONS = {
    "new_campaign": "campaigns",
    "source": "inventory",
    "trials": "inventory",
    "": "campaigns",
    "overview": "campaigns",
    "runs": "campaigns",
    "fleets": "campaigns",
    "environments": "repositories",
    "comparisons": "repositories",
    "pull-requests": "repositories",
    "settings": "stages",
}


def _look(state: str) -> tuple[str, str, str]:
    return _STATES.get(state, ("idle", "·", state.capitalize()))


@register.filter
def badge(state: str) -> str:
    return format_html('<span class="badge {}"><span aria-hidden="true">{}</span> {}</span>', *_look(state))


def label(state: str) -> str:
    return _look(state)[2]


@register.filter
def words(state: str) -> str:
    return state.replace("_", " ")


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
def counted(environments: Sequence[object]) -> str:
    return str(environments[0]) if len(environments) == 1 else f"{len(environments):,} environments"


@register.filter
def roughly(span: timedelta) -> str:
    minutes = round(span.total_seconds() / 60)
    if minutes < 90:
        return f"about {minutes} min" if minutes else "under a minute"
    return f"about {round(minutes / 60)} hours"


@register.filter
def days(count: float) -> str:
    return "<0.1" if count < 0.1 else f"{count:,.1f}"


@register.filter
def section(request: HttpRequest) -> str:
    first = request.path.split("/")[1]
    name = request.resolver_match.url_name if request.resolver_match else None
    return _SECTIONS.get(name or first) or _SECTIONS.get(first, first)


@register.simple_tag(takes_context=True)
def nav_link(context: template.RequestContext, route: str, text: str, section: str = "") -> str:
    """Marked if it leads to this page, or to the part that holds it: the section named, or else by its address."""
    target, path = reverse(route), context.request.path
    holds_the_page = route == section if section else target in path
    if target == path:
        return format_html('<a href="{}" aria-current="page">{}</a>', target, text)
    if holds_the_page:
        return format_html('<a href="{}" aria-current="true">{}</a>', target, text)
    return format_html('<a href="{}">{}</a>', target, text)


@register.simple_tag(takes_context=True)
def address_with(context: template.RequestContext, name: str, value: Any) -> str:
    """The page's address with one value of its query changed. A live update's version is no part of a link."""
    request = context.request
    path, _, own = getattr(request, "address", request.path).partition("?")
    query = request.GET.copy()
    query.pop("version", None)
    for key, item in (*QueryDict(own).items(), (name, value)):
        query[key] = str(item)
    return f"{path}?{query.urlencode()}"


@register.simple_tag(takes_context=True)
def paged(context: template.RequestContext, items: Any, size: int, parameter: str) -> Page[Any]:
    return pages.paged(context.request, items, size, parameter)


@register.simple_tag(takes_context=True)
def edits(context: template.RequestContext, changes: Any, prefix: object) -> listings.Edits:
    return listings.edits(changes, prefix, context.request.GET)
