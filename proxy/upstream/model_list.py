"""Asks a provider which models it has."""

from urllib.parse import urlencode

from ...core.jsonio import Json, loads
from ...dialects.dialect import dialect_named
from ...profiles.model_lists import next_page_query, read_model_list
from ...profiles.providers import Provider
from .transport import Upstream

MOST_PAGES = 50


async def fetch_model_list(provider: Provider, key: str | None, upstream: Upstream) -> dict[str, Json]:
    """The models on all the pages of a provider's list."""
    dialect = dialect_named(provider.dialect_at_base_url)
    headers = list(dialect.required_headers)
    if key:
        headers.append((dialect.key_header, dialect.key_prefix + key))
    models: dict[str, Json] = {}
    url = provider.models_url
    for _ in range(MOST_PAGES):
        page = loads(await upstream.fetch(url, headers))
        models |= read_model_list(page)
        query = next_page_query(page)
        if not query:
            return models
        url = f"{provider.models_url}?{urlencode(query)}"
    raise ValueError("it has no last page")  # half a list would mark the rest as withdrawn
