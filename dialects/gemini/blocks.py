"""Reads, edits and writes one entry of a turn's `parts`, which is called a block here as in the other dialects."""

import mimetypes
import re
from dataclasses import replace

from ...core.jsonio import Json, as_object, as_text, dumps, objects, present, without
from ..parts import NO_ID, Kind, Part
from ..request_format import expect, is_same_call, split_data_url
from .spelling import key_in, value_in

SIGNATURE = "thoughtSignature"
PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"  # Google's own, for a call that its model did not make
_BASE64 = re.compile(r"[\w+/-]+=*")


def read_block(block: Json, kind: Kind, slot: int) -> Part:
    """`kind` is what plain text is in this turn."""
    seal = signature_of(block)
    text = block.get("text")
    if isinstance(text, str):
        if block.get("thought") and kind is Kind.TEXT:
            kind = Kind.REASONING
        return Part(kind, text, seal=seal, slot=slot)
    call = value_in(block, "functionCall")
    if call is not None:
        arguments = dumps(expect(call, dict, "functionCall").get("args") or {}).decode()
        return Part(Kind.CALL, arguments, as_text(call.get("name")), _id_of(call), seal, slot=slot)
    response = value_in(block, "functionResponse")
    if response is not None:
        return _read_response(expect(response, dict, "functionResponse"), slot)
    url = media_url(block)
    if url and kind is Kind.USER:
        return Part(Kind.MEDIA, media=(url,), slot=slot)
    return _read_other(block, kind, slot)


def _read_other(block: Json, kind: Kind, slot: int) -> Part:
    held = [key for key, value in block.items() if value is not None and key not in (_signature_key(block), "thought")]
    if not held:  # a signature may come last, on a block of its own
        return Part(kind, seal=signature_of(block), slot=slot)
    return Part(Kind.OPAQUE, name=held[0], slot=slot)


def signature_of(block: Json) -> str:
    return as_text(block.get(SIGNATURE) or block.get("thought_signature"))


def can_be_signature(seal: str) -> bool:
    """Other vendors' seals are not all base64, and both Google and its SDK refuse what is not."""
    return _BASE64.fullmatch(seal) is not None


def _signature_key(block: Json) -> str:
    return key_in(block, SIGNATURE)


def signed(block: Json, signature: str) -> Json:
    """A copy with this signature, or with none if it is empty."""
    if signature:
        return {**block, _signature_key(block): signature}
    return without(block, _signature_key(block))


def with_first_call_signed(blocks: list[Json]) -> list[Json]:
    """Google checks the first call of a step. The same list comes back if that needs nothing."""
    for slot, block in enumerate(blocks):
        if value_in(block, "functionCall") is None:
            continue
        if signature_of(block):
            break
        return [*blocks[:slot], signed(block, PLACEHOLDER_SIGNATURE), *blocks[slot + 1 :]]
    return blocks


def _id_of(call_or_response: Json) -> str:
    return as_text(call_or_response.get("id")) or NO_ID + as_text(call_or_response.get("name"))


def _read_response(response: Json, slot: int) -> Part:
    body = as_object(response.get("response"))
    key = _output_key(body)
    output = body[key] if key else body
    if not isinstance(output, str):
        output = dumps(output).decode()
    media = tuple(media_url(block) for block in objects(response.get("parts")))
    if not all(media):
        return Part(Kind.OPAQUE, output, "tool result", _id_of(response), slot=slot)
    return Part(Kind.RESULT, output, "", _id_of(response), media=media, failed=key == "error", slot=slot)


def _output_key(body: Json) -> str | None:
    """The one key that holds all of a result, or None if the whole object is the result."""
    keys = [key for key in body if key != "name"]
    if len(keys) == 1 and keys[0] in ("content", "output", "result", "error"):
        return keys[0]
    return None


def edit_block(block: Json, old: Part, new: Part) -> list[Json]:
    """The blocks that take the place of one. Ids stay as the client wrote them, or left them out."""
    match old.kind:
        case Kind.CALL if is_same_call(old, new):
            return [signed(block, new.seal)]
        case Kind.CALL:
            key = key_in(block, "functionCall")
            call = {**block[key], "name": new.name, "args": new.arguments}
            return [signed({**block, key: call}, new.seal)]
        case Kind.RESULT:
            key = key_in(block, "functionResponse")
            return [{**block, key: _edited_response(block[key], old, new)}]
        case Kind.REASONING | Kind.TEXT if not (new.noted_text or new.seal):
            return []
        case Kind.REASONING | Kind.TEXT:
            return [signed({**block, "text": new.noted_text}, new.seal)]
        case _:
            return text_blocks(new) + [media_block(url) for url in new.media] or [block]


def _edited_response(response: Json, old: Part, new: Part) -> Json:
    edited = dict(response)
    body = as_object(response.get("response"))
    if new.call and old.call and new.call.name != old.call.name:  # it now answers the call that reads a list of steps
        edited["name"] = new.call.name
        if "name" in body:
            body = {**body, "name": new.call.name}
    elif replace(new, call_id=old.call_id) == old:
        return response
    edited["response"] = _with_output(body, new)
    if new.media != old.media:
        edited = without(edited, "parts") | present(parts=[media_block(url) for url in new.media] or None)
    return edited


def _with_output(body: Json, result: Part) -> Json:
    key = _output_key(body)
    if key is None or (key == "error" and not result.failed):
        return {"output": result.noted_text}
    return {**body, key: result.noted_text}


def text_blocks(part: Part) -> list[Json]:
    return [{"text": text} for text in (part.text, part.note) if text]


def write_call(call: Part) -> Json:
    return {"functionCall": {"id": call.call_id, "name": call.name, "args": call.arguments}}


def write_response(result: Part, tool_name: str) -> Json:
    key = "error" if result.failed else "output"
    return {"functionResponse": {"id": result.call_id, "name": tool_name, "response": {key: result.noted_text}}}


def media_url(block: Json) -> str:
    """Empty for a file that Google holds, and for sound and video, which no other dialect can carry."""
    inline = value_in(block, "inlineData")
    media_type = as_text(value_in(inline, "mimeType"))
    if not media_type or media_type.startswith(("audio/", "video/")):
        return ""
    data = as_text(inline.get("data")).replace("-", "+").replace("_", "/")  # Google's SDK uses the URL-safe alphabet
    return f"data:{media_type};base64,{data}"


def media_block(url: str) -> Json:
    inline = split_data_url(url)
    if inline:
        media_type, data = inline
        return {"inlineData": {"mimeType": media_type, "data": data}}
    return {"fileData": present(mimeType=mimetypes.guess_type(url)[0], fileUri=url)}
