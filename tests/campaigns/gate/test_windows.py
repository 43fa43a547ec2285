from datetime import datetime, timedelta

import pytest
from django.core.exceptions import ValidationError

from campaigns.models import windows


def utc(text):
    return datetime.fromisoformat(f"{text}Z")


@pytest.mark.parametrize(
    ("text", "moment", "is_open", "change"),
    [
        ("", "2026-01-05 08:00", True, None),
        ("Mon-Thu 09:00-16:00 Europe/Berlin", "2026-01-05 07:59", False, "2026-01-05 08:00"),
        ("Mon-Thu 09:00-16:00 Europe/Berlin", "2026-07-06 07:00", True, "2026-07-06 14:00"),
        ("Mon-Thu 09:00-16:00 Europe/Berlin", "2026-01-08 15:00", False, "2026-01-12 08:00"),
        ("Sun 22:00-02:00 UTC", "2026-01-05 01:00", True, "2026-01-05 02:00"),
        ("Sun 22:00-02:00 UTC", "2026-01-04 01:00", False, "2026-01-04 22:00"),
        ("Fri-Mon Pacific/Auckland", "2026-01-01 11:00", True, "2026-01-05 11:00"),
        ("\ufeffmonday 9:00 \u2013 12:00\r\nMon 12:00-13:00\tutc\r\n", "2026-01-05 09:00", True, "2026-01-05 13:00"),
        ("00:00-24:00 UTC", "2026-01-05 09:00", True, None),
        # Berlin skips 02:00-03:00 on 29 March, and repeats it on 25 October.
        ("Sun 02:30-04:00 Europe/Berlin", "2026-03-29 00:00", False, "2026-03-29 01:00"),
        ("Sun 02:00-03:00 Europe/Berlin", "2026-03-22 02:00", False, "2026-04-05 00:00"),
        ("Sun 02:30-04:00 Europe/Berlin", "2026-10-25 00:45", True, "2026-10-25 01:00"),
        ("Sun 02:30-04:00 Europe/Berlin", "2026-10-25 01:00", False, "2026-10-25 01:30"),
        ("09:00-17:00 UTC within Tue 09:00-17:00 America/New_York", "2026-01-05 10:00", False, "2026-01-06 14:00"),
        ("Mon UTC within Tue UTC", "2026-01-05 10:00", False, None),
    ],
)
def test_windows_follow_their_zones_clock(text, moment, is_open, change):
    parsed = windows.parse(text)
    assert (parsed.is_open(utc(moment)), parsed.next_change(utc(moment))) == (is_open, change and utc(change))


@pytest.mark.parametrize("day", ["2026-04-04", "2026-10-03"])
def test_no_change_is_missed_when_a_clock_jumps_by_half_an_hour(day):
    parsed = windows.parse("01:40-02:10, Sat 23:00-01:35 Australia/Lord_Howe")
    minutes = [utc(f"{day} 12:00") + timedelta(minutes=n) for n in range(300)]
    changes = [each for each in minutes if parsed.is_open(each) != parsed.is_open(each - timedelta(minutes=1))]
    assert len(changes) >= 4
    assert [parsed.next_change(each) for each in changes[:-1]] == changes[1:]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Mon 09:00-16:00", "time zone"),
        ("Mon 09:00-16:00 ../../etc/passwd", "time zone"),
        ("Mon localtime", "time zone"),
        ("UTC", "days or hours"),
        ("Mo 09:00-16:00 UTC", "not a day"),
        ("Mon 9-16 UTC", "not a window"),
        ("Mon,, Tue UTC", "not a window"),
        ("Mon 09:00-24:01 UTC", "not a time"),
        ("Mon 09:00-09:00 UTC", "no length"),
        ("Mon, Wed 09:00-12:00 UTC", "its own hours"),
        ("Mon-Fri 09:00-12:00, 13:00-17:00 UTC", "its own days"),
        ("Mon, " * 200 + "UTC", "at most 500"),
    ],
)
def test_a_text_that_could_be_misread_is_refused(text, complaint):
    with pytest.raises(ValidationError, match=complaint):
        windows.validate(text)


def test_the_common_times_name_each_text_once():
    assert windows.common(["", "Mon UTC within Tue UTC", "Mon  UTC"]) == "Mon UTC within Tue UTC"


def test_an_open_window_knows_when_it_began():
    moment = utc("2026-01-05 01:00")
    assert windows.parse("Sat-Sun, Mon UTC").opened_at(moment) == utc("2026-01-03 00:00")
    assert windows.parse("Tue UTC").opened_at(moment) is None
    assert windows.parse("Mon-Sun UTC").opened_at(moment) is None
