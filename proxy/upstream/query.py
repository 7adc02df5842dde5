"""The query string that a provider gets. Like a header, it may hold a key."""

from urllib.parse import unquote

from ...dialects.dialect import Dialect
from ...snapshot.credentials import Caller


def key_in(query: str, dialect: Dialect) -> str:
    """The key that a client of this dialect gave in its URL. Empty if there is none that could stand in a header."""
    for pair in query.split("&"):
        if _is_key(pair, dialect):
            key = unquote(pair.partition("=")[2]).strip()
            if key.isascii() and key.isprintable():
                return key
    return ""


def query_for_addressee(query: str, dialect: Dialect, caller: Caller, key: str | None) -> str:
    """The client's query, less its key if another is sent in its place."""
    if key == caller.key:
        return query
    return "&".join(pair for pair in query.split("&") if not _is_key(pair, dialect))


def _is_key(pair: str, dialect: Dialect) -> bool:
    return pair.partition("=")[0] == dialect.address.key_parameter
