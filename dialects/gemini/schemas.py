"""Turns the OpenAPI subset in which Gemini takes `parameters` into JSON Schema."""

from ...core.jsonio import Json, as_list, as_object, as_text, objects, without
from .spelling import key_in

_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_GOOGLES_OWN = ("nullable", "propertyOrdering", "example")
_RESPELLED = (*_COUNTS, "anyOf", "additionalProperties", "propertyOrdering")


def json_schema(schema: Json) -> Json:
    """Follows only the keys that hold schemas. Elsewhere, as in a `default`, an object is data."""
    names = {key_in(schema, name): name for name in _RESPELLED}
    respelled = {names.get(key, key): value for key, value in schema.items()}
    plain = without(respelled, *_GOOGLES_OWN) | _inner_schemas(respelled)
    for name in _COUNTS:
        if as_text(plain.get(name)).isdecimal():  # Google's SDKs write 64-bit numbers as text
            plain[name] = int(plain[name][:18])
    if isinstance(plain.get("type"), str):
        plain["type"] = plain["type"].lower()
    if plain.get("type") == "type_unspecified":
        del plain["type"]
    if schema.get("nullable"):
        return _with_null(plain)
    return plain


def _inner_schemas(schema: Json) -> Json:
    inner: Json = {}
    for key in ("items", "additionalProperties"):
        if as_object(schema.get(key)):
            inner[key] = json_schema(schema[key])
    if as_list(schema.get("anyOf")):
        inner["anyOf"] = [json_schema(branch) for branch in objects(schema["anyOf"])]
    properties = as_object(schema.get("properties"))
    if properties:
        inner["properties"] = {name: json_schema(as_object(form)) for name, form in properties.items()}
    return inner


def _with_null(schema: Json) -> Json:
    widened = dict(schema)
    if as_text(schema.get("type")) not in ("", "null"):
        widened["type"] = [schema["type"], "null"]
    if as_list(schema.get("enum")):
        widened["enum"] = [*schema["enum"], None]
    if as_list(schema.get("anyOf")):
        widened["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    return widened
