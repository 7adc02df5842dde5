"""Writes a history of neutral parts as Gemini's `contents`."""

from collections import defaultdict, deque
from itertools import groupby

from ...core.jsonio import Json
from ..parts import Kind, Part
from ..request_format import NO_WORDS
from .blocks import can_be_signature, media_block, signed, text_blocks, write_call, write_response

OPENING = "Go on."  # Google refuses a call that follows neither the user's words nor a result
NO_RESULT = "The call was not carried out."


def write_contents(parts: list[Part]) -> list[Json]:
    """Each step is one model turn, and then one user turn that answers each of its calls, in their order."""
    contents: list[Json] = []
    calls: list[Part] = []
    for by_model, group in groupby(parts, lambda part: part.by_model):
        run = list(group)
        if by_model:
            calls = [part for part in run if part.kind is Kind.CALL]
            _add_turn(contents, "model", _model_blocks(run))
        else:
            contents += _user_turns(run, calls)
    if contents and contents[0]["role"] == "model":
        contents.insert(0, {"role": "user", "parts": [{"text": OPENING}]})
    return contents


def _add_turn(contents: list[Json], role: str, blocks: list[Json]) -> None:
    if blocks:
        contents.append({"role": role, "parts": blocks})


def _model_blocks(run: list[Part]) -> list[Json]:
    """The words, then the calls. Reasoning is left out, since all that Google reads of it is the signature."""
    texts = [{"text": part.text} for part in run if part.kind is Kind.TEXT]
    calls = [part for part in run if part.kind is Kind.CALL]
    signature = _signature_in_reasoning(run)
    if calls:
        first, *rest = calls
        others = [signed(write_call(call), call.seal) for call in rest]
        return [*texts, signed(write_call(first), first.seal or signature), *others]
    if texts:
        texts[-1] = signed(texts[-1], signature)
    return texts


def _signature_in_reasoning(run: list[Part]) -> str:
    """Responses and Messages clients have no other place to carry one."""
    seals = [part.seal for part in run if part.kind is Kind.REASONING and can_be_signature(part.seal)]
    return seals[-1] if seals else ""


def _user_turns(run: list[Part], calls: list[Part]) -> list[Json]:
    """Responses have a turn to themselves. Their images follow it, since older models take none inside a response."""
    results: defaultdict[str, deque[Part]] = defaultdict(deque)
    for part in run:
        if part.kind is Kind.RESULT:
            results[part.call_id].append(part)
    responses: list[Json] = []
    answers: set[int] = set()
    for call in calls:
        result = Part(Kind.RESULT, NO_RESULT, call_id=call.call_id, failed=True)
        if results[call.call_id]:
            result = results[call.call_id].popleft()
            answers.add(id(result))
        responses.append(write_response(result, call.name))

    said: list[Json] = []
    for part in run:
        if id(part) not in answers:
            said += text_blocks(part)
        said += map(media_block, part.media)
    turns: list[Json] = []
    _add_turn(turns, "user", responses)
    _add_turn(turns, "user", said)
    return turns or [{"role": "user", "parts": [{"text": NO_WORDS}]}]
