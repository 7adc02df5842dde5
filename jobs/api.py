"""The engine's HTTP API, on a random loopback port. Every call is a POST of a JSON object, with the secret."""

import hmac
from collections.abc import AsyncGenerator, Mapping
from contextlib import ExitStack, asynccontextmanager

from aiohttp import web
from pydantic import ValidationError

from ..core.errors import RequestError, TokenweirError
from ..core.jsonio import Json, as_object, dumps, parsed
from ..core.log import log_defect
from .engine import Call, Engine

LARGEST_BODY = 16_000_000  # bytes; the bridge relays a session's messages


@asynccontextmanager
async def serving(engine: Engine, calls: Mapping[str, Call], secret: str) -> AsyncGenerator[int]:
    """Answers calls for the block, and yields the port. A call is cancelled if its caller hangs up."""

    async def respond(request: web.Request) -> web.Response:
        try:
            _admit(request, secret)
            if request.method != "POST" or request.path not in calls:
                raise RequestError(f"the jobs engine has no call {request.method} {request.path}", 404, "unknown_call")
            with ExitStack() as stack:
                if not request.path.startswith("/bridge/"):  # an open OpenCode polls it for ever
                    stack.enter_context(engine.held())
                return _reply(200, await calls[request.path](engine, await _body(request)))
        except Exception as error:
            refusal = _as_refusal(error)
            return _reply(refusal.status, {"error": {"message": str(refusal), "code": refusal.code}})

    app = web.Application(client_max_size=LARGEST_BODY)
    app.router.add_route("*", "/{path:.*}", respond)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.2)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def _admit(request: web.Request, secret: str) -> None:
    host = request.headers.get("Host", "").partition(":")[0]
    if host not in ("127.0.0.1", "localhost") or "Origin" in request.headers:
        raise RequestError("the jobs engine answers no web page and no other host", 403, "foreign_origin")
    offered = request.headers.get("Authorization", "").encode(errors="replace")
    if not hmac.compare_digest(offered, f"Bearer {secret}".encode()):
        raise RequestError("the jobs engine needs its secret", 401, "no_secret")


async def _body(request: web.Request) -> Json:
    too_large = RequestError(f"a call to the jobs engine may have {LARGEST_BODY:,} bytes at most", 413, "too_large")
    if (request.content_length or 0) > LARGEST_BODY:
        raise too_large
    try:
        body = parsed(await request.read() or b"{}")
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    if body != as_object(body):
        raise RequestError("the body must be a JSON object")
    return body


def _as_refusal(error: Exception) -> RequestError:
    if isinstance(error, RequestError):
        return error
    if isinstance(error, TokenweirError):
        return RequestError(str(error))
    if isinstance(error, ValidationError):
        problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()]
        return RequestError("; ".join(problems))
    log_defect("a call to the jobs engine failed", error)
    return RequestError(f"the jobs engine failed with {type(error).__name__}; its log says where", 500, "defect")


def _reply(status: int, body: Json) -> web.Response:
    return web.Response(status=status, body=dumps(body), content_type="application/json")
