"""Every other path under a provider's prefix, relayed untouched."""

import re
from urllib.parse import unquote

from ..config.errors import RequestError
from ..dialects.dialect import CHAT, MESSAGES
from ..dialects.jsonio import as_text, dig, parsed, without
from ..profiles.catalog import FOREIGN
from ..profiles.providers import ZEN
from ..routing.failures import AttemptError
from .client import Client
from .credentials import Caller, headers_for, key_for
from .state import State

# Where OpenCode 2 asks Ollama, LM Studio and vLLM for their models.
BESIDE_V1 = ("api/tags", "api/show", "api/v1/models", "health")
_MODEL_IN_PATH = re.compile(r"models/([^:]+):\w+")


async def pass_through(state: State, client: Client, caller: Caller, bare: bool, path: str, body: bytes) -> None:
    """`path` is under the provider's base URL, or beside its `/v1` if it begins with a slash."""
    world, provider = state.world, caller.provider
    if ".." in unquote(path).replace("\\", "/").split("/"):
        raise RequestError("a path may not contain `..`")
    native = _MODEL_IN_PATH.fullmatch(unquote(path))
    model = native[1] if native else as_text(dig(parsed(body), "model"))
    base_url = provider.native_url if native else provider.base_url
    if path.startswith("/"):
        base_url, path = base_url.removesuffix("/v1"), path[1:]
    elif model:
        family = FOREIGN if native else path.partition("/")[0]
        route = world.registry.requested(provider, model, bare, family)
        if route.provider is not provider:
            fix = f"use /{route.provider.id}/v1/{path} with the model's own id"
            raise RequestError(f"`{model}` is a profile of another provider, and this path is only relayed; {fix}", 404)
        base_url = route.base_url if route.base_url != provider.base_url else base_url
    elif bare and provider.id == ZEN and (body or caller.key not in (None, provider.anonymous_key)):
        raise RequestError(
            f"this request names no model of Zen's, so /v1 does not relay it; use /<provider>/v1/{path}", 404
        )
    url = provider.models_url if path == "models" else f"{base_url}/{path}"
    key = key_for(provider, caller, world, paid=False)
    headers = headers_for(provider, caller, key, MESSAGES if provider.dialect == MESSAGES.name else CHAT, False)
    if native and key and key != caller.key:
        headers = without(headers, "authorization") | {"x-goog-api-key": key}
    try:
        target = f"{url}?{client.query}" if client.query else url
        reply = await state.upstream.send(client.method, target, headers.items(), body, provider.timeouts.connect)
    except AttemptError as error:
        raise RequestError(f"tokenweir: {provider.id} is {error}", 502, "unreachable") from None
    try:
        await client.start(reply.status, reply.headers)
        async for chunk in reply.chunks():
            await client.write(chunk)
        await client.write(b"", last=True)
    except AttemptError:
        return  # left unfinished, the response is cut as the provider's was
    finally:
        await reply.close()
