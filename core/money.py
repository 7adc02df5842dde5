"""Amounts of money, in words. The status page's format.js writes them the same way."""

UNKNOWN = "price unknown"
_SMALLEST_SHOWN = 0.0001


def dollars(amount: float) -> str:
    """`$12.30`, `$0.042` or `<$0.0001`. Only nothing at all is written `$0`."""
    size = abs(amount)
    if not size:
        return "$0"
    sign = "-" * (amount < 0)
    if size < _SMALLEST_SHOWN:
        return f"{sign}<${_SMALLEST_SHOWN}"
    if size >= 0.1:
        return f"{sign}${size:,.2f}"
    digits = f"{size:.2g}".ljust(len("0.10"), "0")
    return f"{sign}${digits}"


def spent(cost: float, estimated: float = 0, unpriced_requests: int = 0) -> str:
    """A cost, with `~` if any of it is an estimate, and with a word on the requests that it leaves out."""
    if unpriced_requests and not cost:
        return UNKNOWN
    amount = "~" * (estimated > 0) + dollars(cost)
    if unpriced_requests:
        return f"{amount} + {unpriced_requests:,} unpriced"
    return amount


def saved(amount: float, unpriced_requests: int = 0) -> str:
    """A saving, which is always an estimate. Requests with no known price may have saved anything."""
    if amount < 0:
        return f"-{saved(-amount)}"
    if amount:
        return f"~{dollars(amount)}"
    return spent(0, 0, unpriced_requests)
