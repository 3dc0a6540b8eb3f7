from datetime import UTC, datetime

import pytest

from sessions_app.core.usage_limits import is_limit, reset_time

NOW = datetime(2026, 3, 4, 12, 0, tzinfo=UTC)  # a Wednesday


@pytest.mark.parametrize(
    ("error", "reset"),
    [
        ("You've hit your limit · resets 3pm (Europe/Berlin)", "2026-03-04T14:00"),
        ("5-hour limit reached ∙ resets 1am (UTC)", "2026-03-05T01:00"),
        ("Weekly limit reached, resets Mon 9am (UTC)", "2026-03-09T09:00"),
        (
            "You've hit your usage limit. Try again at Mar 7th, 2026 8:30 PM (UTC)",
            "2026-03-07T20:30",
        ),
        ("You've hit your usage limit. Try again in 1 day 2 hours 5 minutes.", "2026-03-05T14:05"),
        ("Your quota will reset after 2h30m.", "2026-03-04T14:30"),
        ("Claude AI usage limit reached|1772640000", "2026-03-04T16:00"),
        ("429 Too Many Requests", None),
        ("Rate limit, resets 3pm (No/Where)", None),
    ],
)
def test_a_limit_and_its_reset_are_read_from_the_error(error, reset):
    expected = reset and int(datetime.fromisoformat(f"{reset}Z").timestamp()) * 1000

    assert is_limit(error)
    assert reset_time(error, int(NOW.timestamp()) * 1000) == expected


@pytest.mark.parametrize("error", ["500 Internal error", "Line 4291 is too long", "Not logged in"])
def test_other_errors_are_no_limit(error):
    assert not is_limit(error)
