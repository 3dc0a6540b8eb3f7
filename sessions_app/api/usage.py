"""The figures of the Usage page."""

from zoneinfo import ZoneInfo

from django.http import HttpRequest
from django.utils import timezone
from ninja import Query, Router
from pydantic import BaseModel, Field

from sessions_app.api.schemas import Output
from sessions_app.core.entries import Json
from sessions_app.core.errors import UserError
from sessions_app.reports.periods import requested_period
from sessions_app.reports.usage import DIMENSIONS, total, usage_lines
from sessions_app.reports.usage_json import Grouping, totals_json, usage_rows

router = Router(tags=["usage"])


class UsageQuery(BaseModel):
    by: Grouping = "day"
    range: str = Field("all", description="A period of the Usage page, such as last-week")
    from_: str = Field("", alias="from", description="The first day, such as 2026-03-31")
    to: str = Field("", description="The last day")
    project: str | None = Field(None, description="A path or a name")
    agent: str | None = None
    model: str | None = None
    tz: str = Field("UTC", description="The time zone of the days, such as Europe/Paris")


class UsageTotalsOut(Output):
    """A row also has the value that it is grouped by, under that name."""

    calls: int
    input_tokens: int = Field(description="Without cache reads and writes")
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    cost_usd: float | None = Field(description="An estimate for the calls that have a price")
    unpriced_calls: int


class UsageOut(Output):
    rows: list[UsageTotalsOut]
    total: UsageTotalsOut


@router.get("/usage", response=UsageOut)
def get_usage(request: HttpRequest, query: Query[UsageQuery]) -> Json:
    with timezone.override(_zone(query.tz)):
        period = requested_period(request.GET, timezone.localdate(), "all")
        lines = usage_lines(period, query.model_dump(include=set(DIMENSIONS), exclude_none=True))
    return {"rows": usage_rows(lines, query.by), "total": totals_json(total(lines))}


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UserError(f"tz must be a time zone such as Europe/Paris, not {name!r}.") from None
