"""Every other path under a provider's prefix, relayed untouched."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from ...core.errors import RequestError
from ...core.jsonio import as_text, dig, parsed
from ...core.log import log
from ...dialects.address import call_in
from ...dialects.dialect import GEMINI, dialect_named
from ...opencode.requests.identity import CLIENT_HEADER_PREFIX, Identity, named_session
from ...profiles.providers import ZEN
from ...profiles.registry import AUTO_NAMES
from ...profiles.route import Route
from ...pruning.unpruned import Unpruned
from ...routing import floor
from ...routing.failures import AttemptError
from ...routing.no_route import FailedRoute, cap_error
from ...snapshot.credentials import Caller, key_for
from ...store.outcomes import Ending, FailureKind
from ..http.connection import ClientConnection
from ..state.services import Services
from ..upstream.headers import headers_for
from ..upstream.query import query_for_addressee
from .floor import notify_once
from .patience import connect_limit
from .relayed_record import ROLE, RelayedRecord, may_cost_money
from .unpruned import note_unpruned

# Where OpenCode 2 asks Ollama, LM Studio and vLLM for their models.
BESIDE_V1 = ("api/tags", "api/show", "api/v1/models", "health")
NATIVE_UPLOAD = "upload/v1beta/files"
_GENERATES = re.compile(r"(fim/)?completions|models/.+:(generateContent|streamGenerateContent)")
_NO_SESSION = "anon_relayed"
# Generation, embeddings, token counts and model lists. Any other call could read or change the user's account.
_TAKES_STORED_KEY = {
    "POST": re.compile(
        r"(chat/|fim/)?completions|responses(/compact|/input_tokens)?|messages(/count_tokens)?|embeddings|/api/show"
        r"|models/[\w.@/-]+:(generateContent|streamGenerateContent|embedContent|batchEmbedContents|countTokens)"
    ),
    "GET": re.compile(r"models(/[\w.:@/-]+)?|/api/tags|/api/v1/models|/health"),
}


@dataclass(frozen=True, slots=True)
class OtherCall:
    """A call that no dialect reads."""

    caller: Caller
    method: str
    path: str  # under the provider's base URL, or beside its version if it begins with a slash
    body: bytes
    default_url: bool  # its URL names no provider
    is_native: bool  # it is for Google's own API, and not for the OpenAI-compatible copy


async def pass_through(services: Services, client: ClientConnection, call: OtherCall) -> None:
    caller = call.caller
    route = None
    if not call.path.startswith("/"):
        route = _named_route(services, call)
    _admit(services, call, route)
    url = _url(call, route)
    key = _key_for_call(services, call)
    dialect = GEMINI if call.is_native else dialect_named(caller.provider.dialect_at_base_url)
    query = query_for_addressee(client.query, dialect, caller, key)
    if query:
        url = f"{url}?{query}"
    headers = headers_for(caller.provider, caller, key, dialect, translated=False)
    route = route or services.snapshot.registry.for_model(caller.provider, "*")
    record = RelayedRecord(services, route, caller.headers, call.path, call.body)
    try:
        await record.reserve(call.method, call.path)
    except AttemptError as error:
        raise cap_error([FailedRoute(route, error.failure)], _is_from_opencode(caller), services.now()) from None
    try:
        await _relay(services, client, record, url, headers, call.body)
    finally:
        if may_cost_money(call.method, call.path):
            record.write()


async def _relay(
    services: Services, client: ClientConnection, record: RelayedRecord, url: str, headers: dict[str, str], body: bytes
) -> None:
    provider = record.route.provider
    connect_seconds = connect_limit(provider, services.snapshot.settings.timeouts, has_alternative=False)
    try:
        reply = await services.upstream.send(client.method, url, headers.items(), body, connect_seconds)
    except AttemptError as error:
        record.note_end(error.failure.outcome)
        raise RequestError(f"tokenweir: {provider.id} is {error}", 502, "unreachable") from None
    record.note_status(reply.status)
    try:
        await client.start(reply.status, reply.headers)
        async for chunk in reply.chunks():
            record.note_chunk(chunk)
            await client.write(chunk)
        record.note_end(Ending.OK)
        await client.write(b"", last=True)
    except AttemptError:
        record.note_end(FailureKind.CUT)  # left unfinished, the response is cut as the provider's was
    finally:
        await reply.close()


def _admit(services: Services, call: OtherCall, route: Route | None) -> None:
    """Raises `RequestError` if the call may not be sent."""
    if route is None:
        if call.is_native or not call.path.startswith("/"):  # a local server's own pages carry no prompt
            _admit_with_no_model(services, call)
        return
    if services.snapshot.sources.trial:
        raise RequestError("tokenweir ab: this call would reach a model without being counted, so it was not sent")
    _apply_floor(services, call.caller, route)
    if _GENERATES.fullmatch(unquote(call.path)):
        note_unpruned(services, named_session(call.caller.headers) or _NO_SESSION, route.id, Unpruned.RELAYED)


def _url(call: OtherCall, route: Route | None) -> str:
    provider = call.caller.provider
    if call.path == f"/{NATIVE_UPLOAD}":
        return provider.native_url.rpartition("/")[0] + call.path
    if call.path.startswith("/"):
        return provider.base_url.removesuffix("/v1") + call.path
    host = route or provider
    base_url = host.native_url if call.is_native else host.base_url
    if call.path == "models" and base_url == provider.base_url:
        return provider.models_url
    return f"{base_url}/{call.path}"


def _named_route(services: Services, call: OtherCall) -> Route | None:
    """The route of the model in the call's path or body, if it names one."""
    in_path = call_in(call.path)
    model = in_path[0] if in_path else as_text(dig(parsed(call.body), "model"))
    family = call.path.partition("/")[0]
    if call.is_native:
        model = model.removeprefix("models/")
        family = GEMINI.name
    if not model:
        return None
    if in_path and model in AUTO_NAMES:
        raise RequestError(f"`{model}` serves only :generateContent and :streamGenerateContent?alt=sse", 404)
    provider = call.caller.provider
    route = services.snapshot.registry.requested(provider, model, call.default_url, family)
    if route.provider is not provider:
        fix = f"use /{route.provider.id}/v1/{call.path} with the model's own id"
        raise RequestError(f"`{model}` is a profile of another provider, and this path is only relayed; {fix}", 404)
    return route


def _admit_with_no_model(services: Services, call: OtherCall) -> None:
    caller = call.caller
    provider = caller.provider
    has_own_key = caller.key not in (None, provider.anonymous_key)
    if call.default_url and provider.id == ZEN and (call.body or has_own_key):
        fix = f"use /<provider>/v1/{call.path}"
        raise RequestError(f"this request names no model of Zen's, so /v1 does not relay it; {fix}", 404)
    if call.body:  # an upload, say: the provider's general terms apply
        _apply_floor(services, caller, services.snapshot.registry.for_model(provider, "*"))


def _key_for_call(services: Services, call: OtherCall) -> str | None:
    calls = _TAKES_STORED_KEY.get(call.method)
    if calls and calls.fullmatch(unquote(call.path)):
        return key_for(call.caller.provider, call.caller, services.snapshot, paid=False)
    return call.caller.key


def _is_from_opencode(caller: Caller) -> bool:
    return any(name.startswith(CLIENT_HEADER_PREFIX) for name in caller.headers)


def _apply_floor(services: Services, caller: Caller, route: Route) -> None:
    """A relayed call can carry a prompt as well as any other."""
    privacy = services.snapshot.settings.privacy
    from_opencode = _is_from_opencode(caller)
    if floor.rules_out(route, privacy):
        raise floor.refusal(route, privacy, from_opencode)
    session = named_session(caller.headers) or _NO_SESSION
    who = Identity(session, None, ROLE, from_opencode, effort_filled_in=False)
    notice = notify_once(services, who, route)
    if notice:
        log.warning(notice)
