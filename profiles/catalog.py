"""What the models.dev catalogue says, cut down to the fields in use.

The stored form has one provider a line, `provider JSON <tab> models JSON`, so that only those in use are parsed.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..config.paths import PACKAGE
from ..config.schema import LEVELS, PROVIDER_ID, Level
from ..core.jsonio import Json, as_count, as_list, as_object, as_text, dig, dumps, loads, objects

EXTRACT = PACKAGE / "profiles" / "data" / "catalog.jsonl"
EXTRACT_DATE = EXTRACT.with_suffix(".date")
CATALOGUE_PRICE = "priced at zero in the catalogue"
_PACKAGE_DIALECTS = {"@ai-sdk/openai": "responses", "@ai-sdk/anthropic": "messages", "@ai-sdk/google": "gemini"}
_PRICES = ("input", "output", "cache_read", "cache_write")


@dataclass(frozen=True, slots=True)
class ModelFacts:
    """One model's entry in the catalogue. A limit of 0 is unknown."""

    context: int = 0
    input: int = 0
    output: int = 0
    cost: dict[str, float] | None = None
    tiers: Sequence[Json] = ()
    levels: tuple[Level, ...] = ()
    optional_reasoning: bool = False
    reasoning: bool = False
    reasoning_field: str = ""
    tools: bool = False
    images: bool = False
    temperature: bool = False
    text_output: bool = False
    withdrawn: bool = False
    released: str = ""
    canonical: str = ""  # the same model at its maker
    base_url: str = ""
    dialect: str = ""
    evidence: tuple[str, ...] = ()  # who vouches for its price

    @property
    def is_paid(self) -> bool:
        return bool(self.cost and self.cost["input"] + self.cost["output"])


Models = dict[str, ModelFacts]


class Listing:
    """One provider's entry."""

    def __init__(self, line: bytes) -> None:
        head, _, self._models = line.partition(b"\t")
        fields: Json = loads(head)
        self.id: str = fields["id"]
        self.base_url: str = fields["base_url"]
        self.dialect: str = fields["dialect"]
        self.key_env: tuple[str, ...] = tuple(fields["key_env"])

    def models(self) -> dict[str, ModelFacts]:
        stored: dict[str, Json] = loads(self._models)
        return {
            model: ModelFacts(**catalog_entry, evidence=(CATALOGUE_PRICE,) if "cost" in catalog_entry else ())
            for model, catalog_entry in stored.items()
        }


def _listings(stored: bytes) -> dict[str, Listing]:
    return {listing.id: listing for listing in map(Listing, stored.splitlines())}


class Catalog:
    """The shipped extract, under a newer catalogue if there is one, under what `revise` knows of each provider."""

    def __init__(self, shipped: bytes, newer: bytes, revise: Callable[[str, Models], Models]) -> None:
        self._shipped = _listings(shipped)
        self._newer = _listings(newer)
        self.providers = self._shipped | {
            name: listing for name, listing in self._newer.items() if listing.base_url or name not in self._shipped
        }
        self._revise = revise
        self._models: dict[str, Models] = {}

    def models(self, provider: str) -> Models:
        """A provider's models, parsed when first asked for."""
        if provider not in self._models:
            models = self._shipped[provider].models() if provider in self._shipped else {}
            if provider in self._newer:
                # A model that has vanished keeps its entry, so that a request that still names it has a fallback.
                models = {model: replace(catalog_entry, withdrawn=True) for model, catalog_entry in models.items()}
                models |= self._newer[provider].models()
            self._models[provider] = self._revise(provider, models)
        return self._models[provider]


def condense(catalogue: object, models_of: Collection[str] | None = None) -> bytes:
    """The stored form of a catalogue, with every provider's models or only those of `models_of`."""
    lines: list[bytes] = []
    for name, entry in sorted(as_object(catalogue).items()):
        provider = as_object(entry)
        models = as_object(provider.get("models"))
        if not models or not re.fullmatch(PROVIDER_ID, name):
            continue
        if models_of is not None and name not in models_of:
            models = {}
        lines.append(_line(name, provider, models))
    if not lines:
        raise ValueError("it lists no providers")
    return b"\n".join(lines) + b"\n"


def _line(name: str, provider: Json, models: Json) -> bytes:
    address = _address(provider)
    key_env = [variable for variable in as_list(provider.get("env")) if as_text(variable)]
    head = {"id": name, "base_url": address, "dialect": _dialect(provider) or "chat", "key_env": key_env}
    entries = {model: _facts(as_object(models[model]), address) for model in sorted(models)}
    return dumps(head) + b"\t" + dumps(entries)


def _address(entry: object) -> str:
    address = as_text(dig(entry, "api")).rstrip("/")
    if address.startswith(("https://", "http://")) and "${" not in address:
        return address
    return ""


def _dialect(entry: object) -> str:
    shape = as_text(dig(entry, "shape"))
    if shape:
        return "responses" if shape == "responses" else "chat"
    package = as_text(dig(entry, "npm"))
    return _PACKAGE_DIALECTS.get(package, "chat") if package else ""


def _prices(cost: object) -> Json | None:
    """The usable prices. None unless both input and output have one."""
    stated = {name: dig(cost, name) for name in _PRICES}
    prices = {name: price for name, price in stated.items() if isinstance(price, int | float) and price >= 0}
    if "input" in prices and "output" in prices:
        return prices
    return None


def _tiers(model: Json) -> list[Json]:
    """The usable prices for long requests."""
    tiers: list[Json] = []
    for stated in objects(dig(model, "cost.tiers")):
        prices = _prices(stated)
        above = as_count(dig(stated, "tier.size"))
        if prices and above and dig(stated, "tier.type") == "context":
            tiers.append(prices | {"above": above})
    return tiers


def _offers(reasoning_options: list[Json], level: str) -> bool:
    return any(level in as_list(option.get("values")) for option in reasoning_options)


def _facts(model: Json, provider_address: str) -> Json:
    """The fields of `ModelFacts` for one model, without those that are empty."""
    options = objects(model.get("reasoning_options"))
    address = _address(model.get("provider"))
    catalog_entry: dict[str, Any] = {
        **{name: as_count(dig(model, f"limit.{name}")) for name in ("context", "input", "output")},
        "cost": _prices(model.get("cost")),
        "tiers": _tiers(model),
        "levels": [level for level in LEVELS if _offers(options, level)],
        "optional_reasoning": _offers(options, "none") or any(option.get("type") == "toggle" for option in options),
        "reasoning": model.get("reasoning") is True,
        "reasoning_field": as_text(dig(model, "interleaved.field")),
        "tools": model.get("tool_call") is True,
        "images": "image" in as_list(dig(model, "modalities.input")),
        "temperature": model.get("temperature") is not False,
        "text_output": dig(model, "modalities.output") == ["text"],
        "withdrawn": model.get("status") == "deprecated",
        "released": as_text(model.get("release_date")),
        "canonical": as_text(model.get("canonical_model_id")),
        "base_url": address if address != provider_address else "",
        "dialect": _dialect(model.get("provider")),
    }
    return {name: value for name, value in catalog_entry.items() if value}
