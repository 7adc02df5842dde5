"""The triggers that keep `totals` and `spending`, written afresh after the last migration.

To sum a new column, add it to `attempts` and `totals` in a migration, and to `AttemptRow` and a list of sums in
`records`.
"""

from ..core.durations import DAY
from .records import QUARTER_HOUR, SPENDING_KEYS, SPENDING_MONEY, SPENDING_SUMS, SPENDING_TOKENS, SUMS

SPENDING_COLUMNS = ", ".join(("quarter", *SPENDING_KEYS, *SPENDING_SUMS))


def summing_triggers() -> str:
    """A script that replaces the triggers."""
    return f"{_totals_triggers()}; {_spending_triggers()}"


def _totals_triggers() -> str:
    """Inserting into the view `additions` adds to `totals`."""
    columns = ", ".join(SUMS)
    added = ", ".join(f"new.{name}" for name in SUMS)
    increases = ", ".join(f"{name} = {name} + new.{name}" for name in SUMS)
    of_one_attempt = ", ".join("1" if name == "requests" else f"new.{name}" for name in SUMS)
    return f"""
        DROP TRIGGER IF EXISTS total_attempt;
        DROP VIEW IF EXISTS additions;
        CREATE VIEW additions AS SELECT * FROM totals;
        CREATE TRIGGER add_to_totals INSTEAD OF INSERT ON additions BEGIN
            INSERT INTO totals (day, route, outcome, {columns}) VALUES (new.day, new.route, new.outcome, {added})
                ON CONFLICT DO UPDATE SET {increases};
        END;
        CREATE TRIGGER total_attempt AFTER INSERT ON attempts BEGIN
            INSERT INTO additions (day, route, outcome, {columns})
                VALUES (CAST(new.time / {DAY} AS INTEGER), new.route, new.outcome, {of_one_attempt});
        END
    """


def _spending_triggers() -> str:
    """Inserting into the view `spending_additions` adds to `spending`."""
    added = ", ".join(f"new.{name}" for name in ("quarter", *SPENDING_KEYS, *SPENDING_SUMS))
    increases = ", ".join(f"{name} = {name} + new.{name}" for name in SPENDING_SUMS)
    return f"""
        DROP TRIGGER IF EXISTS spend_attempt;
        DROP VIEW IF EXISTS spending_additions;
        CREATE VIEW spending_additions AS SELECT * FROM spending;
        CREATE TRIGGER add_to_spending INSTEAD OF INSERT ON spending_additions BEGIN
            INSERT INTO spending ({SPENDING_COLUMNS}) VALUES ({added}) ON CONFLICT DO UPDATE SET {increases};
        END;
        CREATE TRIGGER spend_attempt AFTER INSERT ON attempts BEGIN {_spend("new")}; END
    """


def _spend(row: str, sign: int = 1) -> str:
    """A statement that adds a trigger's `new` or `old` attempt to `spending`, if it answered or may be billed."""
    answered = f"({row}.outcome = 'ok')"
    keys = [f"CAST({row}.time / {QUARTER_HOUR} AS INTEGER)", *(f"{row}.{name}" for name in SPENDING_KEYS)]
    money = [f"{sign} * {row}.{name}" for name in SPENDING_MONEY]
    tokens = [f"{sign} * {answered} * {row}.{name}" for name in SPENDING_TOKENS]
    values = ", ".join([*keys, str(sign), *money, *tokens])
    counts = f"{answered} OR {row}.cost != 0 OR {row}.unpriced_requests"
    return f"INSERT INTO spending_additions ({SPENDING_COLUMNS}) SELECT {values} WHERE {counts}"
