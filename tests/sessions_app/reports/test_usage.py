import csv
import io
import re
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from sessions_app.reports.periods import named_periods
from tests.support.claude_store import Transcript

MARCH = datetime(2026, 3, 2, 12, tzinfo=UTC)
HAIKU = "claude-haiku-4-5"  # $1 for a million tokens in, $5 out


def spend(yard, dollars, start=MARCH, cwd="/home/dev/orchard", model=HAIKU):
    usage = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0, "output_tokens": 0}
    session = Transcript(yard.home, cwd, start=start, model=model).prompt("Count the trees")
    return session.reply("Many.", input_tokens=dollars * 1_000_000, **usage)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def total_cost(text):
    return re.sub(r"<.*?>", "", re.search(r'id="total-cost">(.*?)</b>', text, re.S)[1]).strip()


def table(text, name):
    body = re.search(rf'id="by-{name}".*?<tbody>(.*?)</tbody>', text, re.S)[1]
    cells = [re.sub(r"<.*?>", " ", row).split() for row in body.split("</tr>")[:-1]]
    return [(row[0], row[-1]) for row in cells]


def test_last_week_is_shown_for_each_project(yard, page):
    today = datetime.now(UTC).date()
    monday = datetime.combine(today - timedelta(days=today.weekday() + 7), time.min, UTC)
    spend(yard, 100, monday - timedelta(minutes=1))
    spend(yard, 2, monday)
    spend(yard, 1, monday + timedelta(days=3))
    spend(yard, 4, monday + timedelta(days=7, minutes=-1), cwd="/home/dev/mill")
    spend(yard, 100, monday + timedelta(days=7))

    text = page("/usage/", range="last-week")

    assert table(text, "project") == [("mill", "$4.00"), ("orchard", "$3.00")]
    assert total_cost(text) == "$7.00"
    assert text.count('<rect class="series-') == 3
    assert total_cost(page("/usage/", range="all")) == "$207.00"


def test_named_periods_cross_the_turn_of_the_year():
    periods = {each.name: (each.first, each.last) for each in named_periods(date(2027, 1, 3))}
    assert periods["this-week"] == (date(2026, 12, 28), date(2027, 1, 3))
    assert periods["last-week"] == (date(2026, 12, 21), date(2026, 12, 27))
    assert periods["last-month"] == (date(2026, 12, 1), date(2026, 12, 31))


def test_usage_days_use_the_browser_time_zone(yard, page, client):
    spend(yard, 1, datetime(2026, 3, 2, 18, 14, tzinfo=UTC))
    spend(yard, 2, datetime(2026, 3, 2, 18, 15, tzinfo=UTC))
    client.cookies["tz"] = "Asia/Kathmandu"

    days = [(row["day"], row["input_tokens"]) for row in rows(page("/usage.csv"))]

    assert days == [("2026-03-02", "1000000"), ("2026-03-03", "2000000")]
    assert total_cost(page("/usage/", **{"from": "2026-03-03"})) == "$2.00"


def test_days_are_exact_where_the_clocks_change(yard, indexed, client):
    """Santiago's change at midnight and Lord Howe's by half an hour, both around 5 April."""
    starts = [datetime(2026, *day, tzinfo=UTC) for day in ((4, 4), (4, 5), (7, 1), (9, 6))]
    times = [start + timedelta(minutes=30 * step + 5) for start in starts for step in range(48)]
    for start in times:
        spend(yard, 1, start)
    indexed()

    for zone in ("America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"):
        expected = Counter(str(each.astimezone(ZoneInfo(zone)).date()) for each in times)
        for period in ({}, {"from": "2026-04-01", "to": "2026-09-30"}):
            days = client.get("/api/usage", {"tz": zone, **period}).json()["rows"]
            assert {row["day"]: row["calls"] for row in days} == expected


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
def test_the_ends_of_the_calendar_can_be_asked_for(yard, page, client, day):
    spend(yard, 1)
    for zone in ("America/Santiago", "Pacific/Kiritimati"):
        client.cookies["tz"] = zone
        assert "No model calls on these days" in page("/usage/", **{"from": day, "to": day})


def test_the_largest_sessions_include_their_subagents(yard, page, monkeypatch):
    monkeypatch.setattr("sessions_app.views.usage.LARGEST_SESSIONS", 2)
    spend(yard, 1).title("Small")
    spend(yard, 3).title("Alone")
    spend(yard, 9, model="home-grown").title("Unpriced")
    spend(yard, 2).title("Tree").subagent("Count").reply("Many.", input_tokens=2_000_000)

    def largest(**query):
        text = page("/usage/", range="all", **query)
        assert "in 4 sessions" in text
        return [title for title, _ in table(text, "session")]

    assert largest() == ["Tree", "Alone"]
    assert largest(show="tokens") == ["Unpriced", "Tree"]


def test_an_unknown_model_is_unpriced_until_the_config_prices_it(yard, page):
    spend(yard, 1)
    spend(yard, 3, model="home-grown")

    text = page("/usage/", range="all")
    assert table(text, "model") == [(HAIKU, "$1.00"), ("home-grown", "unpriced")]
    assert total_cost(text) == "$1.00+"
    [unpriced] = rows(page("/usage.csv", model="home-grown"))
    assert (unpriced["estimated_cost_usd"], unpriced["unpriced_calls"]) == ("", "1")
    assert "no cost to draw" in page("/usage/", range="all", model="home-grown")

    yard.write_config("[prices.home-grown]\ninput = 2\noutput = 2\n")
    assert total_cost(page("/usage/", range="all")) == "$7.00"


def test_history_that_a_fork_copied_counts_once(yard, page):
    original = spend(yard, 2)
    fork = Transcript(yard.home, start=MARCH + timedelta(hours=1), model=HAIKU)
    fork.path.write_text(original.path.read_text().replace(original.id, fork.id))
    fork.prompt("Go on").reply("Done.", input_tokens=1_000_000)

    assert total_cost(page("/usage/", range="all")) == "$3.00"


def test_projects_that_share_a_name_stay_apart(yard, page):
    spend(yard, 2, cwd="/work/api")
    spend(yard, 1, cwd="/play/api")

    assert table(page("/usage/", range="all"), "project") == [
        ("/work/api", "$2.00"),
        ("/play/api", "$1.00"),
    ]
    assert total_cost(page("/usage/", range="all", project="/play/api")) == "$1.00"


def test_small_projects_share_a_colour_and_centuries_fit_the_chart(yard, page):
    for number in range(9):
        spend(yard, number + 1, MARCH + timedelta(days=4000 * number), cwd=f"/src/p{number}")

    text = page("/usage/", **{"from": "0001-01-01", "to": "9999-12-31"})

    legend = re.findall(r'<li class="series-\d[^>]*>(.*?)</li>', text)
    assert legend == ["p8", "p7", "p6", "p5", "p4", "p3", "Others"]
    assert total_cost(text) == "$45.00"


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "a;=1"])
def test_a_formula_stays_text_in_the_csv(yard, page, name):
    spend(yard, 1, cwd=f"/src/{name}", model=name)

    [row] = rows(page("/usage.csv"))

    for cell in (row["project"], row["model"]):
        assert cell.split(";")[-1].startswith("'")
        assert cell.endswith(name[-2:].strip("\t"))


def test_markup_in_a_name_stays_text(yard, page):
    spend(yard, 1, cwd="/src/<img src=x>", model='"><script>')
    for parameters in ({}, {"by": "model", "show": "tokens"}, {"model": '"><script>'}):
        text = page("/usage/", range="all", **parameters)
        assert "&lt;img src=x&gt;" in text
        assert "<img src=x>" not in text
        assert '"><script>' not in text


def test_empty_period_links_to_all_usage(yard, page):
    assert "No usage yet" in page("/usage/")
    spend(yard, 1)
    assert "No model calls on these days" in page("/usage/", to="2020-01-01")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("range=fortnight", "last-week"),
        ("from=31.3.2026", "is not a date"),
        ("from=2026-04-01&to=2026-03-01", "after its end"),
        ("by=colour", "project, agent, model"),
    ],
)
def test_a_bad_parameter_is_refused_with_its_cause(indexed, client, query, cause):
    indexed()
    response = client.get(f"/usage/?{query}")
    assert response.status_code == 400
    assert cause in response.text


@pytest.mark.parametrize("count", [-5, 9 * 10**18, 10**30])
def test_absurd_token_counts_do_not_break_the_pages(yard, page, count):
    session = spend(yard, 1)
    session.reply("One.", output_tokens=count).reply("Two.", output_tokens=count)

    assert table(page("/usage/", range="all", show="tokens"), "project")[0][0] == "orchard"
    assert "orchard" in page("/projects/")


def test_usage_opens_on_the_last_30_days_and_its_download_follows(yard, page, client):
    spend(yard, 100, datetime.now(UTC) - timedelta(days=31))
    spend(yard, 2, datetime.now(UTC) - timedelta(days=28))

    text = page("/usage/")

    assert total_cost(text) == "$2.00"
    download = re.search(r'href="(/usage.csv[^"]*)"', text)[1]
    assert [row["input_tokens"] for row in rows(client.get(download).text)] == ["2000000"]


def test_a_project_keeps_its_colour_whatever_its_rank(yard, page):
    spend(yard, 9, MARCH, cwd="/home/dev/orchard")
    spend(yard, 1, MARCH + timedelta(days=1), cwd="/home/dev/orchard")
    spend(yard, 5, MARCH + timedelta(days=1), cwd="/home/dev/mill")

    def colours(**query):
        text = page("/usage/", by="project", **query)
        return {name: each for each, name in re.findall(r'series-(\d+) truncate">(\w+)', text)}

    assert colours(range="all") == {"orchard": "0", "mill": "1"}
    assert colours(**{"from": "2026-03-03"}) == {"orchard": "0", "mill": "1"}
    assert colours(range="all", project="mill") == {"mill": "1"}
