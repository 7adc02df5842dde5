"""A client's request, read once into the view that the rest of the proxy works from."""

from bisect import bisect_left
from collections import defaultdict, deque
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, cast

from ..core import limits
from ..core.errors import RequestError
from ..core.jsonio import (
    Json,
    as_list,
    as_object,
    dumps,
    dumps_to_keep,
    loads,
    without,
)
from .address import NOTHING_IN_URL, InUrl
from .dialect import Dialect
from .parts import NO_ID, Kind, Part
from .request_format import expect
from .tokens import text_tokens


@dataclass(slots=True)
class Entry:
    """One entry of the history, as a provider will get it."""

    value: Json  # may be shared with the conversation, so copy it to change it
    encoded: bytes
    changed: bool  # it differs from what the client wrote
    lost_its_calls: bool = False  # a reply of which only the words are left


@dataclass(slots=True)
class Item:
    """One entry of the history, as the client wrote it."""

    raw: Json
    by_model: bool
    rendered: Entry | None = None  # what `render` last made of it; None if it dropped it
    rendered_for: object = None  # the edits and the target for which it did so


class Conversation:
    """A request's top-level `fields`, and its history as wire `items` and as neutral `parts`.

    `previous`, an earlier request of the same session, spares reading what both share. Raises `RequestError` for a body
    that cannot be used. `in_url` has the model and the choice of streaming, in a dialect whose bodies lack them.
    """

    def __init__(
        self, dialect: Dialect, body: bytes, previous: "Conversation | None" = None, in_url: InUrl = NOTHING_IN_URL
    ) -> None:
        self.dialect = dialect
        self.body = body
        self.items: list[Item] = []
        self.parts: list[Part] = []
        self._offsets: list[int] = []  # in `body`: where the first item starts, then where each one ends
        if previous and previous.dialect is not dialect:
            previous = None
        try:
            self._read(previous)
            tools_size = text_tokens(dumps(self.fields.get("tools")).decode())
            dumps(without(self.fields, "tools", dialect.request.history_field))  # refuses what nests too deep
        except ValueError as error:
            raise RequestError(f"the body is not usable JSON: {error}", code="invalid_json") from None

        self.model: str = expect(in_url.model or self.fields.get("model"), str, "model")
        if not (self.effort or "").isprintable():  # it is logged and stored
            raise RequestError("the reasoning effort must be printable text")
        self.stream = bool(in_url.stream)
        if in_url.stream is None:
            self.stream = expect(self.fields.get("stream") or False, bool, "stream")
        self.tool_names = self._read_tool_names()
        self.system_end = self._count_system_parts()  # the position of the first part after the system prompt
        self.system = self._read_system()
        self.fixed_tokens = tools_size + text_tokens(self.system)  # what no edit of the history can save

    @property
    def effort(self) -> str | None:
        """The reasoning effort that the client asked for, if any."""
        return self.dialect.request.effort(self.fields)

    @property
    def max_tokens(self) -> int | None:
        """The limit on the reply, if there is one. 0 is a limit: such a request only warms the provider's cache."""
        return self.dialect.request.max_tokens(self.fields)

    @property
    def is_stateful(self) -> bool:
        """Whether it refers to history that a provider holds."""
        request = self.dialect.request
        return any(request.option(self.fields, name) for name in request.stateful_fields)

    @property
    def is_continuation(self) -> bool:
        """Whether it repeats the last request, to get the rest of a reply that the provider left unfinished."""
        request = self.dialect.request
        return bool(request.continuation_field and request.option(self.fields, request.continuation_field))

    def encoded_item(self, index: int) -> bytes:
        """An item as compact JSON. It is cut from the body where it stands there, which is faster than encoding."""
        if index + 1 < len(self._offsets):
            return self.body[self._start_of(index) : self._offsets[index + 1]]
        return dumps_to_keep(self.items[index].raw)

    def _start_of(self, index: int) -> int:
        if index == 0:
            return self._offsets[0]
        return self._offsets[index] + len(b",")

    def parameters_of(self, tool_name: str) -> list[str]:
        """The names of the parameters of one of `tool_names`."""
        request = self.dialect.request
        tool = request.tools(self.fields)[self.tool_names.index(tool_name)]
        return list(as_object(request.tool_schema(tool).get("properties")))

    def _read_tool_names(self) -> list[str]:
        request = self.dialect.request
        return [request.tool_name(tool) for tool in request.tools(self.fields)]

    def _count_system_parts(self) -> int:
        for position, part in enumerate(self.parts):
            if part.kind is not Kind.SYSTEM:
                return position
        return len(self.parts)

    def _read_system(self) -> str:
        prompts = [self.dialect.request.system_text(self.fields)]
        prompts += [part.text for part in self.parts[: self.system_end]]
        return "\n\n".join(filter(None, prompts))

    def _read(self, previous: "Conversation | None") -> None:
        history = self._parse(previous)
        if previous:
            self._adopt_equal_items(history, previous)
        first_new = len(self.parts)
        for index in range(len(self.items), len(history)):
            self._read_item(index, history[index])
        self._link_results(first_new)
        self._find_offsets()

    def _adopt_equal_items(self, history: list[Any], previous: "Conversation") -> None:
        """Take over the items, and their parts, with which both histories begin."""
        known = len(self.items)
        shorter = min(len(history), len(previous.items))
        while known < shorter and history[known] == previous.items[known].raw:
            known += 1
        self.items = previous.items[:known]
        self.parts = previous.parts[: bisect_left(previous.parts, known, key=attrgetter("item"))]

    def _parse(self, previous: "Conversation | None") -> list[Any]:
        """Set `fields` and return the history, parsing only the bytes that are new."""
        request = self.dialect.request
        shared = previous._items_shared_with(self.body) if previous else 0
        if previous and shared:
            # One `null` stands in for all the shared items while the rest is parsed.
            start = previous._offsets[0]
            end = previous._offsets[shared]
            try:
                self.fields: Json = loads(b"".join((self.body[:start], b"null", memoryview(self.body)[end:])))
            except ValueError:
                return self._parse(None)  # for an error that gives the true position
            history = as_list(self.fields.get(request.history_field))
            if history and history[0] is None:
                self.items = previous.items[:shared]
                self._offsets = previous._offsets[: shared + 1]
                history[:1] = [item.raw for item in self.items]
                return history
        self.fields = expect(loads(self.body), dict, "the body")
        return request.history(self.fields)

    def _items_shared_with(self, body: bytes) -> int:
        """How many of these items `body` repeats byte for byte. It may say fewer."""
        own = memoryview(self.body)
        count = len(self._offsets) - 1
        # Clients append, and at most move cache marks on their last few items.
        for shared in (count, count - 2, count - 6, count // 2):
            if shared > 0 and body.startswith(own[: self._offsets[shared]]):
                return shared
        return 0

    def _read_item(self, index: int, raw: Any) -> None:
        request = self.dialect.request
        if not isinstance(raw, dict):
            raise RequestError(f"`{request.history_field}[{index}]` must be an object")
        item = Item(cast(Json, raw), by_model=False)
        try:
            parts = request.read_item(item.raw)
        except RequestError as error:
            raise RequestError(f"in `{request.history_field}[{index}]`, {error}") from None
        for part in parts:
            part.item = index
            if part.by_model:
                item.by_model = True
        self.items.append(item)
        self.parts += parts
        if len(self.parts) > limits.PARTS:
            raise RequestError(
                f"the history has more than {limits.PARTS:,} messages, blocks and calls; compact the session"
            )

    def _link_results(self, first_new: int) -> None:
        """Point each result at its call. Ids can repeat, even within a step, so order decides."""
        start = self._start_of_step(first_new)  # a new result may answer a call that was read before
        waiting: defaultdict[str, deque[Part]] = defaultdict(deque)
        answered: set[int] = set()  # a call waits under two keys, and takes only one result
        in_step = False
        for part in self.parts[start:]:
            if part.by_model and not in_step:
                waiting.clear()
            in_step = part.by_model
            if part.kind is Kind.CALL:
                waiting[part.call_id].append(part)
                if not part.call_id.startswith(NO_ID):  # Google's SDK leaves the id out of a result
                    waiting[NO_ID + part.name].append(part)
            elif part.kind is Kind.RESULT:
                _link_to_first_unanswered(part, waiting[part.call_id], answered)

    def _start_of_step(self, position: int) -> int:
        """Where the model's latest run of parts before `position` begins."""
        while position and not self.parts[position - 1].by_model:
            position -= 1
        while position and self.parts[position - 1].by_model:
            position -= 1
        return position

    def _find_offsets(self) -> None:
        """Locate the items in the body, for as long as the client's JSON is as compact as ours."""
        offsets = self._offsets
        if not offsets:
            opening = b'"%s":[' % self.dialect.request.history_field.encode()
            offsets.append(self.body.find(opening) + len(opening))
        for index in range(len(offsets) - 1, len(self.items)):
            encoded = dumps(self.items[index].raw)
            start = self._start_of(index)
            if not self.body.startswith(encoded, start):
                break
            offsets.append(start + len(encoded))


def _link_to_first_unanswered(result: Part, calls: deque[Part], answered: set[int]) -> None:
    while calls:
        call = calls.popleft()
        if id(call) not in answered:
            answered.add(id(call))
            result.call = call
            result.call_id = call.call_id
            return
