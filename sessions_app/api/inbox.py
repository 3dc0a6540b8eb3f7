"""The counts of Now's groups, and the agents' quotas."""

import sqlite3

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from sessions_app.api.schemas import Output
from sessions_app.core.entries import Json
from sessions_app.core.errors import Unavailable
from sessions_app.core.inbox_counts import read_counts
from sessions_app.reports.quotas import quota_readings
from sessions_app.serializers import rfc3339

router = Router(tags=["status"])


class StatusOut(Output):
    needs_you: int
    running: int
    to_review: int


class QuotaOut(Output):
    agent: str
    window_minutes: int
    used_percent: float
    resets_at: str | None
    read_at: str = Field(description="When the agent recorded it")
    expired: bool = Field(description="The allowance has been reset since")


class QuotaList(Output):
    quotas: list[QuotaOut]


@router.get("/status", response=StatusOut)
def status(request: HttpRequest) -> Json:
    """How many trees each group of Now holds."""
    try:
        return read_counts()._asdict()
    except sqlite3.Error as error:
        raise Unavailable(f"The index cannot be read ({error}). Try again shortly.") from None


@router.get("/quota", response=QuotaList)
def quota(request: HttpRequest) -> Json:
    """The newest reading of each allowance that an agent records."""
    quotas = [
        {
            "agent": reading.agent,
            "window_minutes": reading.window_minutes,
            "used_percent": reading.used_percent,
            "resets_at": rfc3339(reading.resets_at) if reading.resets_at else None,
            "read_at": rfc3339(reading.time),
            "expired": reading.expired,
        }
        for reading in quota_readings()
    ]
    return {"quotas": quotas}
