"""POST /status/weir: takes `{subcommand, session, argument}`, and gives `{text}` or, with status 400, `{error}`."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...core.errors import RequestError
from ...core.jsonio import as_object, as_text, parsed
from ...snapshot.choices import chooser_of
from ..http.connection import ClientConnection
from ..state.services import Services
from . import choosing, reporting
from .call import Call

LONGEST_TEXT = 300  # characters, of a session's id or an argument

SUBCOMMANDS: dict[str, Callable[[Call], Awaitable[str]]] = {
    "status": reporting.status,
    "models": reporting.models,
    "cuts": reporting.cuts,
    "reset": reporting.reset,
    "use": choosing.use,
    "mode": choosing.mode,
    "race": choosing.race,
    "before-ask": choosing.before_ask,
    "after-ask": reporting.after_ask,
}


class Weir:
    """Hands each call to its subcommand."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def answer(self, request: Request) -> Response:
        try:
            return JSONResponse({"text": await self._text(request.scope["tokenweir.client"])})
        except RequestError as error:
            return JSONResponse({"error": str(error)}, 400)

    async def _text(self, client: ClientConnection) -> str:
        body = as_object(parsed(await client.read_body()))
        subcommand = SUBCOMMANDS.get(as_text(body.get("subcommand")))
        if subcommand is None:
            raise RequestError(f"This proxy knows only these subcommands: {', '.join(SUBCOMMANDS)}.")
        session = _checked(body.get("session"))
        if not session:
            raise RequestError("The call names no session.")
        argument = _checked(body.get("argument"))
        return await subcommand(Call(self._services, session, chooser_of(client.headers), argument))


def _checked(value: object) -> str:
    text = as_text(value).strip()
    if len(text) > LONGEST_TEXT or not text.isprintable():
        raise RequestError(f"Type at most {LONGEST_TEXT} printable characters after the subcommand.")
    return text
