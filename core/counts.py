"""A number with its noun."""


def counted(count: int, noun: str) -> str:
    """Such as "1 request" or "1,200 requests"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
