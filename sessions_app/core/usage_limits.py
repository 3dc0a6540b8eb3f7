"""Recognise a rate or usage limit in an agent's error, and read from it when the limit resets."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

_SCANNED_CHARACTERS = 4000
_LIMIT = re.compile(
    r"\b429\b|rate.?limit|usage.limit|hit your [\w -]{0,20}limit|too many requests"
    r"|(?:hour|daily|weekly|session) limit reached|resource.exhausted|quota (?:exceeded|will reset)"
    r"|(?:exhausted|exceeded) your [\w ]{0,20}(?:quota|capacity)|out of extra usage",
    re.IGNORECASE,
)
_AGAIN = r"(?:resets?|try again|retry)"
_EPOCH = re.compile(r'(?:limit reached\||resets_?at\\?":\s*)(\d{10})\b', re.IGNORECASE)
_UNIT = r"(\d{1,6}(?:\.\d+)?) ?(ms|d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_DURATION = re.compile(rf"{_AGAIN} (?:in|after) ~?((?:{_UNIT}[ ,]*){{1,4}})", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_CLOCK = re.compile(
    rf"{_AGAIN} (?:at |on )?(?:(?P<weekday>{'|'.join(_WEEKDAYS)})[a-z]*,? )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{{4}},? )?)?"
    r"(?:at )?(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)


def is_limit(error: str) -> bool:
    return bool(_LIMIT.search(error[:_SCANNED_CHARACTERS]))


def reset_time(error: str, time: int) -> int | None:
    """When the limit resets, if the error that was reported at `time` says so."""
    error = error[:_SCANNED_CHARACTERS]
    if epoch := _EPOCH.search(error):
        return int(epoch[1]) * 1000
    if duration := _DURATION.search(error):
        parts = re.findall(_UNIT, duration[1].lower())
        return time + round(1000 * sum(float(count) * _SECONDS[unit] for count, unit in parts))
    if clock := _CLOCK.search(error):
        with suppress(KeyError, ValueError, OSError):  # no such zone, or no such time
            return _next_occurrence(clock, time)
    return None


def _next_occurrence(clock: re.Match[str], time: int) -> int | None:
    """Without a zone it is this machine's, which is where the agent printed it."""
    zone = ZoneInfo(clock["zone"]) if clock["zone"] else None
    reported = datetime.fromtimestamp(time // 60_000 * 60, zone)
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "p" else 0)
    today = reported.replace(hour=hour, minute=int(clock["minute"] or 0))
    for moment in (today + timedelta(days) for days in range(367)):
        if clock["month"]:
            date = (_MONTHS[moment.month - 1], moment.day)
            fits = date == (clock["month"].lower(), int(clock["day"]))
        else:
            fits = not clock["weekday"] or _WEEKDAYS[moment.weekday()] == clock["weekday"].lower()
        if fits and moment >= reported:
            return int(moment.timestamp()) * 1000
    return None
