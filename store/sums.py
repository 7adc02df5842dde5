"""The triggers that keep `totals`, written afresh after the last migration.

To sum a new column, add it to `attempts` and `totals` in a migration, and to `AttemptRow` and a list of sums in
`records`.
"""

from ..core.durations import DAY
from .records import SUMS


def summing_triggers() -> str:
    """A script that replaces the triggers. Inserting into the view `additions` adds to `totals`."""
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
