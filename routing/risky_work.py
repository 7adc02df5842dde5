"""Whether a turn's changes are risky enough for `jobs.review: risky`. docs/jobs/review.md states the same rules."""

import re

from .risk import risk_in

MANY_FILES = 5
MANY_LINES = 200
_PROSE = re.compile(r"\.(?:md|mdx|rst|adoc)$", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SENSITIVE_WORDS = """
    auth authn authz authentication authorization authorisation oauth sso login password passwords credential
    credentials secret secrets crypto security permission permissions payment payments billing migration migrations
    migrate schema sql deploy dockerfile terraform tf
"""
_SENSITIVE = frozenset(_SENSITIVE_WORDS.split())
_SENSITIVE_FILE = re.compile(r"(?:^|/)(?:\.env(?:\.|$)|\.github/workflows/|\.gitlab-ci\.yml$)")


def risk_of_work(request: str, paths: list[str], lines: int) -> str | None:
    """Why changes to `paths` for the user's `request` are risky, in words that quote neither."""
    code = [path for path in paths if not _PROSE.search(path)]
    if not code:
        return None
    if any(map(_is_sensitive, code)):
        return "a sensitive file changed"
    if len(code) >= MANY_FILES:
        return f"{len(code)} files changed"
    if lines >= MANY_LINES:
        return f"{lines} lines changed"
    return risk_in(request.lower())


def _is_sensitive(path: str) -> bool:
    words = {word.lower() for word in _WORD.findall(path)}
    return bool(words & _SENSITIVE or _SENSITIVE_FILE.search(path))
