"""What is left of a quota, in words."""

from .counts import counted
from .durations import duration
from .jsonio import Json


def allowance_left(allowance: Json, now: float) -> str:
    amount = f"{allowance['remaining']:,}"
    if allowance["unit"] == "percent":
        amount = f"{allowance['remaining']:g}% of"
    elif allowance["limit"]:
        amount += f" of {allowance['limit']:,}"
    words = f"{amount} {allowance['name']} left"
    if allowance["full_at"]:
        words += f", full in {duration(allowance['full_at'] - now)}"
    return words


def sent_today(counts: Json) -> str:
    words = f"{counted(counts['requests_today'], 'request')} today"
    if counts["requests_at_last_limit"] is None:
        return f"{words}; no limit met yet"
    return f"{words}; last ran out after {counted(counts['requests_at_last_limit'], 'request')}"
