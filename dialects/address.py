"""Where a dialect's requests are posted, and whether the URL or the body names the model and asks for a stream."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from urllib.parse import quote, unquote

from ..core.jsonio import Json, without


@dataclass(frozen=True, slots=True)
class InUrl:
    """What a request's URL says. None stands for what is left to the body."""

    model: str | None = None
    stream: bool | None = None


NOTHING_IN_URL = InUrl()
_CALL = re.compile(r"models/(.+):(\w+)", re.DOTALL)


def call_in(path: str) -> tuple[str, str] | None:
    """The model and the method in `models/MODEL:METHOD`, whether or not the method generates anything."""
    call = _CALL.fullmatch(unquote(path))
    if call:
        return call[1], call[2]
    return None


class Address(ABC):
    """The paths of one dialect, below a provider's base URL."""

    names_model: bool
    """Whether the model and the choice of streaming are in the URL, and so not in the body."""

    key_parameter: str | None
    """The query parameter in which a client may give its key instead of a header."""

    @abstractmethod
    def match(self, path: str, query: str) -> InUrl | None:
        """What a URL says, or None if it is not one whose request and reply this dialect reads."""

    @abstractmethod
    def ends(self, whole_path: str) -> bool:
        """Whether a client that posts to this path expects errors in this dialect."""

    @abstractmethod
    def path(self, model: str, stream: bool) -> str:
        """Where to post, with any query that the dialect needs."""

    @abstractmethod
    def named(self, fields: Json, model: str, stream: bool) -> Json:
        """The fields of a body that asks for this model and this kind of reply."""


class FixedPath(Address):
    """One path for every request."""

    names_model = False
    key_parameter = None

    def __init__(self, path: str) -> None:
        self._path = path

    def match(self, path: str, query: str) -> InUrl | None:
        if path == self._path:
            return NOTHING_IN_URL
        return None

    def ends(self, whole_path: str) -> bool:
        return whole_path.rstrip("/").endswith(self._path)

    def path(self, model: str, stream: bool) -> str:
        return self._path

    def named(self, fields: Json, model: str, stream: bool) -> Json:
        if stream:
            return {**fields, "model": model, "stream": True}
        return {**fields, "model": model}


class ModelPath(Address):
    """`models/MODEL:METHOD`, as Google has it."""

    names_model = True
    key_parameter = "key"
    _WHOLE = "generateContent"
    _STREAMED = "streamGenerateContent"
    _AS_EVENTS = "alt=sse"

    def match(self, path: str, query: str) -> InUrl | None:
        call = call_in(path)
        if call is None:
            return None
        model, method = call
        as_events = self._AS_EVENTS in query.split("&")
        if method == self._WHOLE and not as_events:
            return InUrl(model, stream=False)
        if method == self._STREAMED and as_events:  # otherwise the stream is one JSON array
            return InUrl(model, stream=True)
        return None

    def ends(self, whole_path: str) -> bool:
        start = whole_path.find("/models/")
        return start >= 0 and call_in(whole_path[start + 1 :].rstrip("/")) is not None

    def path(self, model: str, stream: bool) -> str:
        # Google's list of models gives each name with this prefix.
        name = model.removeprefix("models/")
        # A slash stays, as clients send it, unless that would let the name climb out of `models/`.
        kept = "@:" if ".." in name else "@:/"
        if stream:
            return f"models/{quote(name, safe=kept)}:{self._STREAMED}?{self._AS_EVENTS}"
        return f"models/{quote(name, safe=kept)}:{self._WHOLE}"

    def named(self, fields: Json, model: str, stream: bool) -> Json:
        return without(fields, "model", "stream")
