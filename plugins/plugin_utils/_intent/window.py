"""gpu_roll_until: the time after which no node's turn starts."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ...module_utils._base.errors import GpuError

TIME = re.compile(
    r"(?:(?P<date>\d{4}-\d\d-\d\d)(?:T|\s+))?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?\s*(?P<half>[ap]\.?m\b\.?)?"
    r"\s*(?P<zone>[\w/:+-]{1,40})?",
    re.IGNORECASE | re.ASCII,
)
OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?", re.IGNORECASE)
EXAMPLES = 'Write it like "05:00", "5:30 pm", "05:00 Europe/Berlin" or "2027-01-31 05:00 UTC".'


class Window(NamedTuple):
    end: float  # in Unix time
    offset: float  # of its time zone, in seconds
    zone: str

    @property
    def is_over(self) -> bool:
        return time.time() >= self.end

    @property
    def why_left(self) -> str:
        return f"gpu_roll_until has passed ({time_words(self.end, self)})."

    def describe(self) -> str:
        hours, minutes = divmod(round((self.end - time.time()) / 60), 60)
        ahead = "which has passed" if self.is_over else f"in {hours} h {minutes} min"
        return f"no turn starts after {time_words(self.end, self)}, {ahead}"


def read_window(value: object, now: float) -> Window | None:
    """A time of day is its next occurrence, and one without a zone is in the controller's."""
    if value is None:
        return None
    if isinstance(value, int | float) and not isinstance(value, bool):
        raise GpuError(f"gpu_roll_until is the number {value}, as YAML reads 17:30 without quotes. {EXAMPLES}")
    found = TIME.fullmatch(str(value).strip())
    if found and (found["minute"] or found["half"]):
        zone = _zone(found["zone"])
        with suppress(ValueError, OverflowError, OSError):
            end = _moment(found, zone, now)
            name = f"{end.tzname()}, the controller's time zone" if zone is None else _zone_words(zone, end)
            return Window(end.timestamp(), (end.utcoffset() or timedelta()).total_seconds(), name)
    raise GpuError(f"gpu_roll_until is {value!r:.60}, which is no time of day. {EXAMPLES}")


def time_words(moment: float, window: Window | None = None) -> str:
    """In the window's time zone, or else in the controller's."""
    if window is None:
        return f"{datetime.fromtimestamp(moment).astimezone():%a %Y-%m-%d %H:%M %Z}"
    return f"{datetime.fromtimestamp(moment + window.offset, UTC):%a %Y-%m-%d %H:%M} {window.zone}"


def _moment(found: re.Match[str], zone: tzinfo | None, now: float) -> datetime:
    hour = int(found["hour"])
    if half := found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if half[0] in "pP" else 0)
    minute, second = int(found["minute"] or 0), int(found["second"] or 0)
    is_midnight = (hour, minute, second) == (24, 0, 0)
    day = date.fromisoformat(found["date"]) if found["date"] else datetime.fromtimestamp(now, zone).date()
    end = datetime(day.year, day.month, day.day, 0 if is_midnight else hour, minute, second, tzinfo=zone)
    if is_midnight or (not found["date"] and end.timestamp() <= now):
        end += timedelta(days=1)
    return end if zone else end.astimezone()


def _zone(name: str | None) -> tzinfo | None:
    if name is not None and name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if name is None or name.upper() in time.tzname:
        return None
    with suppress(ValueError, ZoneInfoNotFoundError, OSError):
        if offset := OFFSET.fullmatch(name):
            return datetime.strptime(f"{offset[1]}{int(offset[2]):02}{offset[3] or '00'}", "%z").tzinfo
        if "/" in name or name.upper() == "CET":  # other abbreviations are not unique, or ignore summer time
            return ZoneInfo(name if name not in (name.lower(), name.upper()) else _spelt(name))
    raise GpuError(f"gpu_roll_until has the time zone {name}, which is not known here. {EXAMPLES}")


def _spelt(name: str) -> str:
    return name.title() if "/" in name else name.upper()


def _zone_words(zone: tzinfo, moment: datetime) -> str:
    return str(zone) if str(zone) == moment.tzname() else f"{moment.tzname()} ({zone})"
