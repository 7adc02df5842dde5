"""Every other path under a provider's prefix, relayed untouched."""

import re
from urllib.parse import unquote

from ...core.errors import RequestError
from ...core.jsonio import as_text, dig, parsed, without
from ...core.log import log
from ...dialects.dialect import dialect_named
from ...opencode.requests.identity import CLIENT_HEADER_PREFIX, Identity, named_session
from ...profiles.catalog import FOREIGN
from ...profiles.providers import ZEN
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
from .floor import notify_once
from .patience import connect_limit
from .relayed_record import ROLE, RelayedRecord, may_cost_money
from .unpruned import note_unpruned

# Where OpenCode 2 asks Ollama, LM Studio and vLLM for their models.
BESIDE_V1 = ("api/tags", "api/show", "api/v1/models", "health")
_MODEL_IN_PATH = re.compile(r"models/([^:]+):\w+")
_GENERATES = re.compile(r"(fim/)?completions|models/[^:]+:(generateContent|streamGenerateContent)")
_NO_SESSION = "anon_relayed"
# Generation, embeddings, token counts and model lists. Any other call could read or change the user's account.
_TAKES_STORED_KEY = {
    "POST": re.compile(
        r"(chat/|fim/)?completions|responses(/compact|/input_tokens)?|messages(/count_tokens)?|embeddings|/api/show"
        r"|models/[\w.@/-]+:(generateContent|streamGenerateContent|embedContent|batchEmbedContents|countTokens)"
    ),
    "GET": re.compile(r"models(/[\w.:@/-]+)?|/api/tags|/api/v1/models|/health"),
}


async def pass_through(
    services: Services, client: ClientConnection, caller: Caller, default_url: bool, path: str, body: bytes
) -> None:
    """`path` is under the provider's base URL, or beside its `/v1` if it begins with a slash."""
    provider = caller.provider
    if ".." in unquote(path).replace("\\", "/").split("/"):
        raise RequestError("a path may not contain `..`")
    route = None
    if not path.startswith("/"):
        route = _named_route(services, caller, default_url, path, body)
    url = _admitted_url(services, caller, default_url, path, body, route)
    if client.query:
        url = f"{url}?{client.query}"
    headers = _headers_for_call(services, caller, client.method, path)
    route = route or services.snapshot.registry.for_model(provider, "*")
    record = RelayedRecord(services, route, caller.headers, path, body)
    try:
        await record.reserve(client.method, path)
    except AttemptError as error:
        raise cap_error([FailedRoute(route, error.failure)], _is_from_opencode(caller), services.now()) from None
    try:
        await _relay(services, client, record, url, headers, body)
    finally:
        if may_cost_money(client.method, path):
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


def _admitted_url(
    services: Services, caller: Caller, default_url: bool, path: str, body: bytes, route: Route | None
) -> str:
    """Where the call goes. Raises `RequestError` if it may not go there."""
    provider = caller.provider
    if path.startswith("/"):
        return provider.base_url.removesuffix("/v1") + path
    base_url = provider.base_url
    native = _MODEL_IN_PATH.fullmatch(unquote(path))
    if native:
        base_url = provider.native_url
    if route and services.snapshot.sources.trial:
        raise RequestError("tokenweir ab: this call would reach a model without being counted, so it was not sent")
    if route:
        _apply_floor(services, caller, route)
        if _GENERATES.fullmatch(unquote(path)):
            note_unpruned(services, named_session(caller.headers) or _NO_SESSION, route.id, Unpruned.RELAYED)
        if route.base_url != provider.base_url:
            base_url = route.base_url
    else:
        _admit_with_no_model(services, caller, default_url, path, body)
    if path == "models":
        return provider.models_url
    return f"{base_url}/{path}"


def _named_route(services: Services, caller: Caller, default_url: bool, path: str, body: bytes) -> Route | None:
    """The route of the model in the call's path or body, if it names one."""
    native = _MODEL_IN_PATH.fullmatch(unquote(path))
    if native:
        model = native[1]
        family = FOREIGN
    else:
        model = as_text(dig(parsed(body), "model"))
        family = path.partition("/")[0]
    if not model:
        return None
    route = services.snapshot.registry.requested(caller.provider, model, default_url, family)
    if route.provider is not caller.provider:
        fix = f"use /{route.provider.id}/v1/{path} with the model's own id"
        raise RequestError(f"`{model}` is a profile of another provider, and this path is only relayed; {fix}", 404)
    return route


def _admit_with_no_model(services: Services, caller: Caller, default_url: bool, path: str, body: bytes) -> None:
    provider = caller.provider
    has_own_key = caller.key not in (None, provider.anonymous_key)
    if default_url and provider.id == ZEN and (body or has_own_key):
        fix = f"use /<provider>/v1/{path}"
        raise RequestError(f"this request names no model of Zen's, so /v1 does not relay it; {fix}", 404)
    if body:  # an upload, say: the provider's general terms apply
        _apply_floor(services, caller, services.snapshot.registry.for_model(provider, "*"))


def _headers_for_call(services: Services, caller: Caller, method: str, path: str) -> dict[str, str]:
    key = _key_for_call(services, caller, method, path)
    headers = headers_for(caller.provider, caller, key, dialect_named(caller.provider.dialect), False)
    if _MODEL_IN_PATH.fullmatch(unquote(path)) and key and key != caller.key:
        return without(headers, "authorization") | {"x-goog-api-key": key}
    return headers


def _key_for_call(services: Services, caller: Caller, method: str, path: str) -> str | None:
    calls = _TAKES_STORED_KEY.get(method)
    if calls and calls.fullmatch(unquote(path)):
        return key_for(caller.provider, caller, services.snapshot, paid=False)
    return caller.key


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
