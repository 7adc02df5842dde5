"""One prompt sent down the proxy's own request path, with no server in between."""

import logging
import secrets
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from ...core.errors import TokenweirError
from ...core.jsonio import as_object, dumps, parsed
from ...core.log import log
from ...dialects.dialect import CHAT
from ...dialects.events import Fault, Text
from ...dialects.stream import sse
from ...profiles.registry import AUTO_NAMES
from ...profiles.route import Route
from ...routing.failures import Failure
from ...routing.fleet import Needs
from ...routing.floor import line_allowing, training_notice
from ...snapshot.credentials import Caller
from ...snapshot.snapshot import ConfigSnapshot
from ...store.outcomes import FailureKind
from ..state.services import Services
from .incoming import Arrival
from .path import complete
from .reply import PROFILE_HEADER

_NEEDS = Needs(from_opencode=False)
_NO_PROVIDER = """no provider is usable for this. Zen's free tier admits only OpenCode, so `ask` needs another:
- a free one: set OPENROUTER_API_KEY, run `tokenweir models`, and allow a model under privacy.allow in tokenweir.yml
- or a local one: tokenweir ask --model ollama/MODEL, or `default_profile: ollama/MODEL` in tokenweir.yml"""


class _Listener:
    """The `Recipient` that shows a reply's text, and keeps its route and any error."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._framer = sse.Framer()
        self._reader = CHAT.reader()
        self._status = 0
        self.route = ""
        self.error = b""

    async def start(self, status: int, headers: Mapping[str, str], length: int | None = None) -> None:
        self._status = status
        self.route = unquote(headers.get(PROFILE_HEADER, ""))

    async def write(self, chunk: bytes, last: bool = False) -> None:
        if self._status != 200:
            self.error += chunk
            return
        for frame in self._framer.feed(chunk):
            for event in self._reader.read_event(as_object(parsed(sse.data_of(frame)))):
                if isinstance(event, Text):
                    self._show(event.text)
                elif isinstance(event, Fault):
                    self.error = dumps(event.payload)


def _why_none(snapshot: ConfigSnapshot) -> str:
    held = snapshot.chain(None, needs=_NEEDS).held_by_privacy
    if not held:
        return _NO_PROVIDER
    return (
        f"your providers' free models are all below privacy.minimum; `tokenweir models` lists them. To use the best "
        f"({held[0].retention} terms), set this in tokenweir.yml: "
        f"{line_allowing([held[0].id], snapshot.settings.privacy)}"
    )


def _arrival(snapshot: ConfigSnapshot, name: str, route: Route | None, prompt: str) -> Arrival:
    """The request that a client would send for `route`, or for the `auto` name if there is none."""
    model = name
    if route is None:
        usable = snapshot.chain(None, needs=_NEEDS).routes
        if all(candidate.needs_client for candidate in usable):
            raise TokenweirError(_why_none(snapshot))
        provider = usable[0].provider
    elif route.needs_client:
        raise TokenweirError(f"{route.id} admits only OpenCode; name another model, or leave --model out")
    else:
        provider = route.provider
        model = route.id if route.id in snapshot.registry.profiles else route.model
    headers = {
        "content-type": "application/json",
        "user-agent": "tokenweir",
        "x-tokenweir-role": "ask",
        "x-session-id": f"ask_{secrets.token_hex(6)}",
    }
    body = {
        "model": model,
        "messages": [{"role": "user", "content": prompt}],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    return Arrival(Caller(headers, provider), CHAT, dumps(body))


async def answer(snapshot: ConfigSnapshot, name: str, prompt: str, show: Callable[[str], None]) -> str:
    """Pass each piece of the answer to `show`, and return the route that gave it."""
    route = None if name in AUTO_NAMES else snapshot.registry.with_hosts(name)[0]
    arrival = _arrival(snapshot, name, route, prompt)
    log.setLevel(logging.ERROR)
    services = Services(snapshot)
    services.meter.gives_notices = False
    listener = _Listener(show)
    try:
        await services.measure_fleet()
        await complete(services, arrival, listener)
    finally:
        await services.close()
    if route and listener.route == route.id:
        notice = training_notice(route, snapshot.settings.privacy)
        if notice:
            log.error(notice)  # the only level that `ask` shows
    if listener.error:
        raise TokenweirError(f"{listener.route}: {Failure(FailureKind.CUT, body=listener.error).message}")
    return listener.route
