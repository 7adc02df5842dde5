"""The wildcard patterns by which data files and settings name models."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(text: str, patterns: Iterable[str]) -> bool:
    """Whether any of the patterns, such as `vendor/*`, matches the whole text. Letter case does not matter."""
    folded = text.lower()
    return any(_fits(folded, pattern.lower()) for pattern in patterns)


def _fits(text: str, pattern: str) -> bool:
    # Compiling a pattern costs far more than matching it, and most are ruled out by their plain pieces.
    if "[" not in pattern and "?" not in pattern:
        for piece in pattern.split("*"):
            if piece not in text:
                return False
    return fnmatchcase(text, pattern)
