"""Template filters for fleets. The grid's rows are built here because a template is slow at a thousand cells."""

from collections.abc import Iterable, Sized
from functools import cache
from html import escape

from django import template
from django.utils.safestring import SafeString

from campaigns.models import Campaign
from campaigns.queries.fleet_members import Cell, Member
from campaigns.web import filters
from runners.words import listed

register = template.Library()
_badge = cache(filters.badge)


@register.filter
def repositories(some: Sized) -> str:
    return "1 repository" if len(some) == 1 else f"{len(some):,} repositories"


@register.filter
def repository_names(campaigns: Iterable[Campaign]) -> str:
    return listed(campaign.repository.name for campaign in campaigns)


@register.filter
def repository_links(campaigns: Iterable[Campaign]) -> str:
    return SafeString(", ".join(map(_link, campaigns)))


def _link(campaign: Campaign) -> str:
    return f'<a href="{campaign.get_absolute_url()}">{escape(campaign.repository.name)}</a>'


@register.filter
def fleet_rows(rows: Iterable[tuple[Member, dict[str, Cell | None]]]) -> str:
    return SafeString("".join(_row(member, cells) for member, cells in rows))


def _row(member: Member, cells: dict[str, Cell | None]) -> str:
    campaign = member.campaign
    link, aside = _link(campaign), '<span class="muted">set aside</span>' if campaign.set_aside else ""
    status = f'<td class="marks muted">{escape(member.situation.sentence)}</td>'
    stages = "".join(f'<td data-label="{escape(name)}">{_cell(cell)}</td>' for name, cell in cells.items())
    return f'<tr id="member-{campaign.pk}"><th scope="row">{link}{aside}</th>{stages}{status}</tr>'


def _cell(cell: Cell | None) -> str:
    if cell is None:
        return '<span class="muted">no part</span>'
    note = f'<div class="muted">{escape(cell.note)}</div>' if cell.note else ""
    return f"{_badge(cell.state)}{note}"
