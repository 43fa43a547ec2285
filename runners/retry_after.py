"""How long a server asks to be left alone."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime


def seconds_asked(headers: Mapping[str, str]) -> float | None:
    """Retry-After holds seconds or a date. None if it is absent or holds neither."""
    asked = headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        return float(asked) if asked.isdecimal() else max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
    return None
