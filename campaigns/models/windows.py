"""Times of the week in a time zone, written as "Mon-Thu 09:00-16:00, Fri 22:00-02:00 Europe/Berlin".

They follow the zone's wall clock, so an hour that daylight saving skips is not open, and one that it repeats is open
twice. A window that ends before it starts runs over midnight, and belongs to the day on which it starts. Where two
texts are joined by "within", a moment must lie in both.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError

EXAMPLE = "Mon-Thu 09:00-16:00, Fri 09:00-12:00 Europe/Berlin"
LONGEST = 500
_WITHIN = " within "
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WINDOW = re.compile(
    r"(?:(?P<first>[a-z]+)(?:-(?P<last>[a-z]+))?)? ?(?:(?P<start>\d\d?:\d\d)-(?P<end>\d\d?:\d\d))?", re.ASCII
)
_MINUTE, _DAY, _WEEK = timedelta(minutes=1), timedelta(days=1), timedelta(weeks=1)
# Daylight saving can skip a weekly window once.
_DAYS_AHEAD = 15


@dataclass(frozen=True)
class _Week:
    zone: ZoneInfo
    spans: tuple[tuple[timedelta, timedelta], ...]  # each one's start, counted from Monday 00:00, and its length

    def covers(self, moment: datetime) -> bool:
        local = moment.astimezone(self.zone).replace(tzinfo=None)
        elapsed = local - _monday(local)
        return any((elapsed - start) % _WEEK < length for start, length in self.spans)

    def edges(self, moment: datetime) -> Iterator[datetime]:
        """The moments, in the weeks around this one, at which it may open or close."""
        monday = _monday(moment.astimezone(self.zone))
        for week in range(-2, 4):
            for start, length in self.spans:
                for edge in (start, start + length):
                    local = monday + week * _WEEK + edge
                    early, late = sorted(local.replace(tzinfo=self.zone, fold=n).astimezone(UTC) for n in (0, 1))
                    # They differ where the clock skips or repeats this time, and then it jumps between the two.
                    yield from (early + n * _MINUTE for n in range((late - early) // _MINUTE + 1))


@dataclass(frozen=True)
class Windows:
    weeks: tuple[_Week, ...]  # with none, it is always open

    def is_open(self, moment: datetime) -> bool:
        return all(week.covers(moment) for week in self.weeks)

    def next_change(self, moment: datetime) -> datetime | None:
        """When it next opens or closes. None if it does neither in the next two weeks."""
        is_open, horizon = self.is_open(moment), moment + _DAYS_AHEAD * _DAY
        edges = sorted({edge for week in self.weeks for edge in week.edges(moment) if moment < edge <= horizon})
        return next((edge for edge in edges if self.is_open(edge) != is_open), None)

    def next_open(self, moment: datetime) -> datetime | None:
        """This moment if it is open then, or else its next opening."""
        return moment if self.is_open(moment) else self.next_change(moment)

    def opened_at(self, moment: datetime) -> datetime | None:
        """When the window that is open at this moment began. None if none is open, or if it never closes."""
        if not self.is_open(moment):
            return None
        edges = (edge for week in self.weeks for edge in week.edges(moment) if edge <= moment)
        return max((edge for edge in edges if self.is_open(edge) and not self.is_open(edge - _MINUTE)), default=None)

    def in_words(self, moment: datetime) -> str:
        """The moment on the windows' own clock."""
        zone = self.weeks[0].zone if self.weeks else ZoneInfo("UTC")
        return f"{moment.astimezone(zone):%a %Y-%m-%d at %H:%M} {zone.key}"


@lru_cache(maxsize=256)
def parse(text: str) -> Windows:
    """An empty text is always open. Raises ValidationError."""
    return Windows(tuple(_week(part) for part in _parts(text)))


def tidy(text: str) -> str:
    """On one line, with plain dashes and single spaces."""
    line = ", ".join(filter(None, (each.strip(" \t,") for each in text.lstrip("\ufeff").splitlines())))
    return re.sub(r" ?[-\u2013\u2014] ?", "-", " ".join(line.split()))


def validate(text: str) -> None:
    if len(text) > LONGEST:
        raise ValidationError(f"Use at most {LONGEST} characters.")
    parse(text)


def common(texts: Iterable[str]) -> str:
    """The text for the times that lie in all of these."""
    return _WITHIN.join(dict.fromkeys(part for text in texts for part in _parts(text)))


def _parts(text: str) -> list[str]:
    return tidy(text).split(_WITHIN) if text.strip() else []


def _week(text: str) -> _Week:
    listed, _, name = text.rpartition(" ")
    zone = _zones().get(name.lower())
    if zone is None or not listed:
        raise ValidationError(f"Give days or hours and then a time zone's name, as in “{EXAMPLE}”.")
    spans: list[tuple[timedelta, timedelta]] = []
    bare, has_named_days = "", False
    for window in (each.strip() for each in listed.rstrip(",").split(",")):
        has_hours = ":" in window
        # "Mon, Wed 09:00-12:00" could mean all of Monday, or its morning.
        if bare and has_hours:
            raise ValidationError(f"Give “{bare}” its own hours, such as “{bare} 00:00-24:00”.")
        # And "Mon-Fri 09:00-12:00, 13:00-17:00" could mean those days' afternoons, or every afternoon.
        if has_named_days and window[:1].isdigit():
            raise ValidationError(f"Give “{window}” its own days, such as “Mon-Fri {window}”.")
        bare, has_named_days = "" if has_hours else window, has_named_days or window[:1].isalpha()
        spans += _spans(window)
    return _Week(ZoneInfo(zone), tuple(spans))


def _spans(window: str) -> list[tuple[timedelta, timedelta]]:
    found = _WINDOW.fullmatch(window.lower())
    if not window or found is None:
        raise ValidationError(f"“{window}” is not a window. Write days, hours or both, as in “Mon-Thu 09:00-16:00”.")
    start, end = _time(found["start"] or "00:00"), _time(found["end"] or "24:00")
    if start in (end, _DAY):
        raise ValidationError(f"“{window}” has no length. A whole day is 00:00-24:00.")
    first = _day(found["first"] or "mon")
    last = _day(found["last"] or found["first"] or "sun")
    length = end - start if end > start else end - start + _DAY
    return [((first + n) % 7 * _DAY + start, length) for n in range((last - first) % 7 + 1)]


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise ValidationError(f"“{word}” is not a day. Use Mon, Tue, Wed, Thu, Fri, Sat or Sun.")


def _time(text: str) -> timedelta:
    hours, minutes = map(int, text.split(":"))
    since_midnight = timedelta(hours=hours, minutes=minutes)
    if minutes > 59 or since_midnight > _DAY:
        raise ValidationError(f"“{text}” is not a time of day.")
    return since_midnight


def _monday(local: datetime) -> datetime:
    return datetime.combine(local.date() - local.weekday() * _DAY, time())


@cache
def _zones() -> dict[str, str]:
    # "localtime" is whatever the host is set to, and workers may differ.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
