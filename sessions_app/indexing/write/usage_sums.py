"""The triggers that keep UsageSum equal to the model calls that it adds up."""

from sessions_app.models import TOKEN_FIELDS, UsageSum

COST_DIGITS = 9  # rounded, so that a sum does not depend on the order of its parts
_COUNTS = ("calls", "unpriced_calls", *TOKEN_FIELDS)


def is_counted(row: str) -> str:
    """The SQL condition for a model call that belongs in a sum. PostgreSQL reads it too."""
    has_tokens = " OR ".join(f"{row}.{name} != 0" for name in TOKEN_FIELDS)
    return f"NOT {row}.copied AND ({has_tokens} OR {row}.cost_usd != 0)"


def quarter_hour(row: str) -> str:
    return f"{row}.time / {UsageSum.SPAN_MS} * {UsageSum.SPAN_MS}"


def _trigger(event: str, row: str, sign: int) -> str:
    key = f"{quarter_hour(row)}, {row}.session_id, {row}.model"
    figures = ["1", f"{row}.cost_usd IS NULL", *(f"{row}.{name}" for name in TOKEN_FIELDS)]
    added = ", ".join(f"{sign} * ({each})" for each in (*figures, f"coalesce({row}.cost_usd, 0)"))
    sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in _COUNTS)
    drop_empty = f"DELETE FROM usage_sum WHERE (time, session_id, model) = ({key}) AND NOT calls;"
    return f"""
    CREATE TRIGGER sum_{row}_on_{event} AFTER {event} ON model_call WHEN {is_counted(row)} BEGIN
        INSERT INTO usage_sum (time, session_id, model, {", ".join(_COUNTS)}, priced_usd)
        VALUES ({key}, {added}) ON CONFLICT (time, session_id, model) DO UPDATE
        SET {sums}, priced_usd = round(priced_usd + excluded.priced_usd, {COST_DIGITS});
        {drop_empty if sign < 0 else ""}
    END;"""


TRIGGERS = [
    _trigger("insert", "new", 1),
    _trigger("update", "new", 1),
    _trigger("update", "old", -1),
    _trigger("delete", "old", -1),
]
