"""Keep the newest reading of each agent's quotas, whichever session recorded it."""

import msgspec

from sessions_app.core.items import Quota
from sessions_app.core.records import LATEST_TIME
from sessions_app.indexing.write.database import Database
from sessions_app.models import QUOTAS_SETTING


def record_quotas(database: Database, agent: str, quotas: list[Quota]) -> None:
    readings = database.setting(QUOTAS_SETTING) or {}
    before = dict(readings)
    for quota in quotas:
        key = f"{agent} {quota.window_minutes}"
        is_newest = quota.time > readings.get(key, {"time": 0})["time"]
        if is_newest and all(
            0 <= time < LATEST_TIME for time in (quota.time, quota.resets_at or 0)
        ):
            readings[key] = msgspec.to_builtins(quota) | {"agent": agent}
    if readings != before:
        database.set_setting(QUOTAS_SETTING, readings)
