"""What Google refuses in Gemini's own format. Written from its docs and users' reports, not from our code."""

import itertools
import re

from .provider import Fail, ScriptedProvider
from .wire import seal

PLACEHOLDER = "skip_thought_signature_validator"
BAD_KEY = "API key not valid. Please pass a valid API key."
_BODY = {"contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings"}
_BODY |= {"cachedContent", "continuationToken", "cacheControl", "serviceTier", "store", "labels"}
_GENERATION = {"maxOutputTokens", "temperature", "topP", "topK", "stopSequences", "candidateCount", "seed"}
_GENERATION |= {"responseMimeType", "responseJsonSchema", "thinkingConfig", "presencePenalty", "frequencyPenalty"}
_OPENAPI = {"type", "format", "title", "description", "nullable", "enum", "default", "example", "anyOf", "pattern"}
_OPENAPI |= {"properties", "required", "propertyOrdering", "minProperties", "maxProperties", "items", "minItems"}
_OPENAPI |= {"maxItems", "minLength", "maxLength", "minimum", "maximum"}
_PART_KINDS = {"text", "inlineData", "fileData", "functionCall", "functionResponse"}
_PART_FIELDS = {
    "inlineData": {"mimeType", "data"},
    "fileData": {"mimeType", "fileUri"},
    "functionCall": {"id", "name", "args"},
    "functionResponse": {"id", "name", "response", "parts"},
}


def refusal(message):
    return Fail(400, {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})


class CheckingProvider(ScriptedProvider):
    """Whatever its script says, it refuses what Google would. Requests in other dialects are not checked."""

    def __init__(self):
        self.issued = set()
        self.refusals = []
        super().__init__()

    def reply_to(self, received):
        if received.dialect == "gemini" and (complaint := next(complaints(received, self.issued), None)):
            self.refusals.append(complaint)
            return refusal(complaint)
        return super().reply_to(received)

    def answer(self, received, say):
        self.issued.add(seal(say.reasoning))
        return super().answer(received, say)


def complaints(received, issued):
    yield from _unknown(received.body, _BODY)
    yield from _settings(received.body.get("generationConfig", {}))
    yield from _tools(received.body)
    if not received.items:
        yield "contents is not specified"
    if "systemInstruction" in received.body:
        yield from _content(received.body["systemInstruction"])
    for turn in received.items:
        yield from _content(turn)
    yield from _order(received.items)
    yield from _signatures(received.items, issued)


def _unknown(value, allowed):
    """Google takes each name in snake case too."""
    for key in value:
        if re.sub("_([a-z])", lambda match: match[1].upper(), key) not in allowed:
            yield f'Invalid JSON payload received. Unknown name "{key}": Cannot find field.'


def _settings(config):
    thinking = config.get("thinkingConfig", {})
    yield from _unknown(config, _GENERATION)
    yield from _unknown(thinking, {"includeThoughts", "thinkingLevel", "thinkingBudget"})
    if "thinkingLevel" in thinking and "thinkingBudget" in thinking:
        yield "You can only set only one of thinking budget and thinking level."
    if thinking.get("thinkingLevel", "low").lower() not in ("minimal", "low", "medium", "high", "xhigh"):
        yield "Invalid value at 'generation_config.thinking_config.thinking_level'"


def _tools(body):
    calling = body.get("toolConfig", {}).get("functionCallingConfig", {})
    yield from _unknown(calling, {"mode", "allowedFunctionNames"})
    if calling.get("mode", "AUTO") not in ("AUTO", "ANY", "NONE", "VALIDATED"):
        yield "Invalid value at 'tool_config.function_calling_config.mode'"
    for tool in body.get("tools", ()):
        yield from _unknown(tool, {"functionDeclarations", "googleSearch", "codeExecution", "urlContext"})
        for function in tool.get("functionDeclarations", ()):
            yield from _unknown(function, {"name", "description", "parameters", "parametersJsonSchema"})
            yield from _schema(function.get("parameters", {}))
            if "parameters" in function and "parametersJsonSchema" in function:
                yield "parameters and parameters_json_schema are mutually exclusive."


def _schema(schema):
    yield from _unknown(schema, _OPENAPI)
    if isinstance(schema.get("type"), list):
        yield 'Unknown name "type": Proto field is not repeating, cannot start list.'
    for inner in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")):
        if inner:
            yield from _schema(inner)


def _content(turn):
    yield from _unknown(turn, {"role", "parts"})
    if turn.get("role", "user") not in ("user", "model"):
        yield "Please use a valid role: user, model."
    if not turn.get("parts"):
        yield "contents.parts must not be empty."
    for part in turn.get("parts", ()):
        yield from _part(part)


def _part(part):
    yield from _unknown(part, _PART_KINDS | {"thought", "thoughtSignature"})
    for kind, fields in _PART_FIELDS.items():
        yield from _unknown(part.get(kind, {}), fields)
    if len(_PART_KINDS & set(part)) != 1:
        yield "required oneof field 'data' must have one initialized field"
    if part.get("text") == "" and "thoughtSignature" not in part:
        yield "Unable to submit request because it must have a text parameter."
    if not isinstance(part.get("functionCall", {}).get("args", {}), dict):
        yield "Invalid value at 'function_call.args' (google.protobuf.Struct)"
    if "functionResponse" in part and not isinstance(part["functionResponse"].get("response"), dict):
        yield "Invalid value at 'function_response.response' (google.protobuf.Struct)"


def _named(turn, kind):
    return sorted((part[kind].get("name", ""), part[kind].get("id", "")) for part in _having(turn, kind))


def _having(turn, key):
    return [part for part in turn.get("parts", ()) if key in part]


def _order(turns):
    for before, turn in itertools.pairwise([{}, *turns, {}]):
        if _named(before, "functionCall") != _named(turn, "functionResponse"):
            yield "The function response parts must match the function call parts of the turn before, one each."
        if _having(turn, "functionCall") and (turn.get("role"), before.get("role")) != ("model", "user"):
            yield "A function call turn must come immediately after a user turn or a function response turn."


def _signatures(turns, issued):
    for turn in turns:
        for part in _having(turn, "thoughtSignature"):
            if part["thoughtSignature"] not in {*issued, PLACEHOLDER}:
                yield "Corrupted thought signature."
    asked = [at for at, turn in enumerate(turns) if turn.get("role") != "model" and _having(turn, "text")]
    for turn in turns[max(asked, default=0) :]:
        calls = _having(turn, "functionCall")
        if calls and "thoughtSignature" not in calls[0]:
            yield "Function call is missing a thought_signature in functionCall parts."
