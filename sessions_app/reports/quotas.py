"""How much of each plan's allowance is used, as the agents last recorded it."""

import msgspec

from sessions_app.core import clock
from sessions_app.core.items import Quota
from sessions_app.models import QUOTAS_SETTING, IndexSetting

_WINDOW_NAMES = {5 * 60: "five-hour", 24 * 60: "daily", 7 * 24 * 60: "weekly"}


class QuotaReading(Quota, kw_only=True):
    agent: str

    @property
    def window(self) -> str:
        return _WINDOW_NAMES.get(self.window_minutes, f"{self.window_minutes / 60:g}-hour")

    @property
    def expired(self) -> bool:
        """The allowance has been reset since, so the reading no longer holds."""
        return clock.now() >= (self.resets_at or self.time + self.window_minutes * 60_000)


def quota_readings() -> list[QuotaReading]:
    setting = IndexSetting.objects.filter(name=QUOTAS_SETTING).first()
    stored = list(setting.value["value"].values()) if setting else []
    readings = msgspec.convert(stored, list[QuotaReading])
    return sorted(readings, key=lambda reading: (reading.agent, reading.window_minutes))
