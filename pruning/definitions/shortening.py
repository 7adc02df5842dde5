"""Shortens one tool's definition without changing what it says."""

from ...core.jsonio import Json, as_object, as_text, without
from ...dialects.request_format import RequestFormat
from ...profiles.tool_wordings import Wordings

_LARGEST_INTEGER = 2**53 - 1  # JavaScript's, which schema generators state as the bound of every integer
_EMPTY_BOUNDS = (("maximum", _LARGEST_INTEGER), ("minimum", -_LARGEST_INTEGER))


def shortened(tool: Json, request: RequestFormat, wordings: Wordings) -> Json:
    """A provider's built-in tool, which has no schema, stays as it is."""
    spec = dict(request.tool_spec(tool))
    schema = request.tool_schema(tool)
    if not schema:
        return tool
    name = as_text(spec.get("name"))
    description = _short_description(name, as_text(spec.get("description")), wordings)
    if description:
        spec["description"] = description
    spec[request.schema_key(spec)] = _short_schema(name, without(schema, "$schema"), wordings)
    return with_spec(tool, spec, request)


def with_spec(tool: Json, spec: Json, request: RequestFormat) -> Json:
    """A copy of the tool with another name, description and schema, wherever its dialect keeps those."""
    old = request.tool_spec(tool)
    if old is tool:
        return spec
    return {key: spec if value is old else value for key, value in tool.items()}


def _short_description(tool: str, description: str, wordings: Wordings) -> str:
    """Paragraph by paragraph, so that those which name the user's agents, folder, shell or year survive."""
    paragraphs = description.split("\n\n")
    short = [wordings.shorter(tool, paragraph) for paragraph in paragraphs]
    if short != paragraphs:
        description = "\n\n".join(filter(None, short))
    return description.strip()


def _short_schema(tool: str, schema: Json, wordings: Wordings) -> Json:
    """Follows only `properties` and `items`. Elsewhere, as in a `default`, an object may be data."""
    short = {key: value for key, value in schema.items() if (key, value) not in _EMPTY_BOUNDS}
    description = as_text(schema.get("description"))
    if description:
        short["description"] = wordings.shorter(tool, description).strip()
        if not short["description"]:
            del short["description"]
    if as_object(schema.get("items")):
        short["items"] = _short_schema(tool, schema["items"], wordings)
    properties = dict(as_object(schema.get("properties")))
    for name, parameter in properties.items():
        if as_object(parameter):
            properties[name] = _short_schema(tool, parameter, wordings)
    if properties:
        short["properties"] = properties
    return short
