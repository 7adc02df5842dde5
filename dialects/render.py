"""From a conversation and its edits to the bytes that a provider gets.

`render` is a list of steps: edit and adapt each item, join replies, order the turns, and add cache marks.
A change within one item belongs in the dialect's `edit_item` or `adapt_item`. One that looks at neighbouring items
belongs in `turns`.
"""

from collections import defaultdict
from collections.abc import Sequence

from ..config.quirks import Quirks
from ..core.jsonio import Json, dumps, dumps_to_keep, present
from .cache_marks import MARK, USUAL_MARK, last_mark, with_first_marks, with_marks
from .chat.request import THINKING_CHUNK
from .conversation import Conversation, Entry, Item
from .dialect import Dialect
from .parts import Edits, Kind, Part, UntranslatableError
from .request_format import Change, RequestFormat
from .turns import in_accepted_order


def edited_parts(conversation: Conversation, edits: Edits) -> list[Part]:
    """The conversation's parts with the edits made."""
    parts = (edits.get(position, part) for position, part in enumerate(conversation.parts))
    return [part for part in parts if part is not None]


def render(
    conversation: Conversation, fields: Json, edits: Edits, quirks: Quirks, hop: bool, marks: Sequence[int] = ()
) -> bytes:
    """The request in its own dialect. With nothing to change, these are the client's bytes.

    `marks` are the positions of the replies before which a cache mark of ours goes.
    """
    request = conversation.dialect.request
    history = _with_replies_joined(request, _edited_history(conversation, edits, quirks, hop))
    # A client marks the cache only for a model whose name it knows, and a profile's name hides that.
    may_lack_marks = quirks.cache == "marks" and fields.get("model") != conversation.fields.get("model")
    if hop or marks or may_lack_marks:
        values = [entry.value for entry in history]
        if hop:
            values = in_accepted_order(request, values, quirks)
        if hop or may_lack_marks:
            fields, values = _with_needed_marks(conversation.dialect, fields, values, quirks, USUAL_MARK)
        if marks:
            fields, values = with_marks(fields, values, _replies_at(marks, conversation, edits))
        unchanged = {id(entry.value): entry for entry in history}
        history = [unchanged.get(id(value)) or _new_entry(value) for value in values]
    if fields == conversation.fields and _is_as_written(history, conversation):
        return conversation.body
    return _joined(fields, request.history_field, history)


def _with_needed_marks(
    dialect: Dialect, fields: Json, history: list[Json], quirks: Quirks, mark: Json
) -> tuple[Json, list[Json]]:
    """Adds cache marks if the target caches nothing without them."""
    needs_marks = quirks.cache == "marks" or dialect.caches_by_marks
    if needs_marks and MARK not in quirks.rejected_fields:
        return with_first_marks(dialect.request, fields, history, mark)
    return fields, history


def _replies_at(positions: Sequence[int], conversation: Conversation, edits: Edits) -> list[int]:
    """For each position, how many replies are sent before it."""
    replies = 0
    in_reply = False
    numbers: list[int] = []
    for position, original in enumerate(conversation.parts[: max(positions) + 1]):
        if position in positions:
            numbers.append(replies)
        if edits.get(position, original) and original.kind is not Kind.OPAQUE:
            replies += original.by_model and not in_reply
            in_reply = original.by_model
    return numbers


def _new_entry(value: Json) -> Entry:
    return Entry(value, dumps(value), changed=True)


def _changes_by_item(conversation: Conversation, edits: Edits) -> dict[int, list[Change]]:
    changes: defaultdict[int, list[Change]] = defaultdict(list)
    for position in sorted(edits):
        old = conversation.parts[position]
        changes[old.item].append((old, edits[position]))
    return changes


def _edited_history(conversation: Conversation, edits: Edits, quirks: Quirks, hop: bool) -> list[Entry]:
    """Each item, edited and adapted, less those of which nothing is left.

    An item keeps its latest entry, since a session's next request mostly wants the same one.
    """
    changes_by_item = _changes_by_item(conversation, edits)
    history: list[Entry] = []
    after_drop = False  # the reasoning of the same step was dropped
    first_signed = _start_of_turn(conversation) if quirks.call_signature else len(conversation.items)
    for index, item in enumerate(conversation.items):
        changes = changes_by_item.get(index)
        after_drop = after_drop and item.by_model
        purpose = (changes, quirks, hop, after_drop, index >= first_signed)
        if item.rendered_for != purpose:
            value = _edited_item(conversation.dialect.request, item, changes, quirks, hop, after_drop)
            if value and index >= first_signed:
                value = conversation.dialect.request.with_call_signed(value)
            item.rendered = _entry_for(conversation, index, value, _loses_its_calls(changes))
            item.rendered_for = purpose
        if item.rendered is not None:
            history.append(item.rendered)
        elif changes and changes[0][0].kind is Kind.REASONING:
            after_drop = True
    return history


def _start_of_turn(conversation: Conversation) -> int:
    """The item that holds the user's latest words, and no result. Google checks signatures from there on."""
    words = None
    for part in reversed(conversation.parts):
        if words is not None and part.item != words:
            break
        if part.kind is Kind.USER:
            words = part.item
        elif part.kind is Kind.RESULT:
            words = None
    return words or 0


def _loses_its_calls(changes: list[Change] | None) -> bool:
    calls = [new for old, new in changes or () if old.kind is Kind.CALL]
    return bool(calls) and not any(calls)


def _with_replies_joined(request: RequestFormat, history: list[Entry]) -> list[Entry]:
    """What is left of a reply that lost its calls joins the next, since many providers want roles to alternate."""
    joined: list[Entry] = []
    waiting: list[Json] = []
    for entry in history:
        if entry.lost_its_calls:
            waiting.append(entry.value)
        elif waiting:
            joined.append(_new_entry(request.join_replies([*waiting, entry.value])))
            waiting = []
        else:
            joined.append(entry)
    return joined


def _edited_item(
    request: RequestFormat, item: Item, changes: list[Change] | None, quirks: Quirks, hop: bool, after_drop: bool
) -> Json | None:
    value = request.edit_item(item.raw, changes) if changes else item.raw
    if not value:
        return None
    return request.adapt_item(value, quirks, hop, after_drop)


def _entry_for(conversation: Conversation, index: int, value: Json | None, lost_its_calls: bool) -> Entry | None:
    """The entry that sends `value` in place of an item, or None if it is empty."""
    if not value:
        return None
    raw = conversation.items[index].raw
    if value is raw:
        return Entry(raw, conversation.encoded_item(index), changed=False)
    return Entry(value, dumps_to_keep(value), changed=value != raw, lost_its_calls=lost_its_calls)


def _is_as_written(history: list[Entry], conversation: Conversation) -> bool:
    if len(history) != len(conversation.items):
        return False
    return not any(entry.changed for entry in history)


def _joined(fields: Json, history_field: str, history: list[Entry]) -> bytes:
    """`fields` as JSON, with the entries' ready bytes for its history. One join copies them only once."""
    chunks = [b"{"]
    for key, value in fields.items():
        if len(chunks) > 1:
            chunks.append(b",")
        chunks += (dumps(key), b":")
        if key == history_field:
            separated = [b","] * (2 * len(history) - 1)
            separated[::2] = [entry.encoded for entry in history]
            chunks += (b"[", *separated, b"]")
        else:
            chunks.append(dumps(value))
    chunks.append(b"}")
    return b"".join(chunks)


def translate(
    conversation: Conversation, fields: Json, edits: Edits, target: Dialect, quirks: Quirks, marks: Sequence[int] = ()
) -> Json:
    """The request in another dialect, by way of the neutral form. Effort and `max_tokens` are left to the caller."""
    parts = _parts_to_translate(conversation, edits)
    if conversation.is_stateful or conversation.is_continuation:
        raise UntranslatableError("a reference to history that the provider holds")
    request = target.request
    options = conversation.dialect.request.read_options(fields)
    written = request.write(conversation.system, parts, options, conversation.stream)
    items = (request.adapt_item(item, quirks, hop=True, after_drop=False) for item in written[request.history_field])
    clients_mark = last_mark(fields, [item.raw for item in conversation.items])
    history = in_accepted_order(request, list(filter(None, items)), quirks)
    written, history = _with_needed_marks(target, written, history, quirks, clients_mark or USUAL_MARK)
    if marks:
        written, history = with_marks(written, history, _replies_at(marks, conversation, edits))
    written[request.history_field] = history
    named = present(model=fields.get("model"), stream=fields.get("stream"))
    return _with_sampling(named | written, request, fields, conversation.dialect.request)


def _with_sampling(written: Json, target: RequestFormat, fields: Json, source: RequestFormat) -> Json:
    """Copies the temperature and `top_p`, which every dialect has."""
    for old, new in zip(source.sampling_fields[:2], target.sampling_fields, strict=False):
        written = target.with_option(written, new, source.option(fields, old))
    return written


def _parts_to_translate(conversation: Conversation, edits: Edits) -> list[Part]:
    """What follows the system prompt, less empty text and one provider's own form of thinking."""
    parts: list[Part] = []
    for part in edited_parts(conversation, edits)[conversation.system_end :]:
        if part.kind is Kind.OPAQUE:
            if part.name != THINKING_CHUNK:
                raise UntranslatableError(f"content of type {part.name[:40]!r}")
        elif part.text or part.kind is not Kind.TEXT:
            parts.append(part)
    return parts
