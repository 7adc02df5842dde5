"""Running a turn with nobody there: on a server of our own, through the proxy, within its time and its cap."""

import difflib
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...core.errors import TokenweirError
from ...opencode.sessions.driver import Driver, cancel
from ..engine import Engine
from ..quota import wait_for_quota
from ..turn import Hooks, Turn, TurnResult, run_turn
from .server import Server
from .servers import Servers
from .spending import capped, cost_of

PROGRAM = "opencode"


@asynccontextmanager
async def own_server(engine: Engine, directory: Path, program: str = PROGRAM) -> AsyncGenerator[Driver]:
    """A driver for our server in that folder, which is started if need be, and again if it dies."""
    async with engine.shared(Servers).use(program, directory) as place:
        yield await place.driver()


async def run_unattended(
    engine: Engine, directory: Path, turn: Turn, hooks: Hooks | None = None, program: str = PROGRAM
) -> TurnResult:
    """Takes the turn to its end, and may be called again after a crash. A turn that cannot run has `failed`."""
    hooks = hooks or Hooks()
    failed = hooks.failed or partial(wait_for_quota, engine)
    session = turn.session
    try:
        async with AsyncExitStack() as stack:
            place = await stack.enter_async_context(engine.shared(Servers).use(program, directory))
            driver = await place.driver()
            server, _ = await place.running()
            turn = await checked(driver, server, turn)

            async def opened(new_session: str) -> None:
                nonlocal session
                session = new_session
                if turn.cap is not None:
                    await stack.enter_async_context(capped(engine, session, turn.cap, turn.deadline))
                if hooks.opened:
                    await hooks.opened(session)

            result = await run_turn(driver, turn, replace(hooks, opened=opened, failed=failed))
    except TokenweirError as error:
        result = TurnResult("failed", session, str(error))
        if session:
            await stop_unattended(engine, session)
    if not session:
        return result
    return replace(result, cost=await cost_of(engine, session))


async def stop_unattended(engine: Engine, session: str) -> None:
    """Stops the session and its subagents, if a server of ours is running them."""
    for place in list(engine.shared(Servers).places.values()):
        if place.server:
            with suppress(TokenweirError):
                driver = await place.driver()
                found = await driver.describe(session)
                if found:
                    await cancel(driver.at(found.directory), session)


async def checked(driver: Driver, server: Server, turn: Turn) -> Turn:
    """The turn with its model named. Raises if its agent or model is unknown, or the model would bypass the proxy.

    OpenCode itself would take the prompt and say nothing, or use another model.
    """
    if turn.session:
        return turn
    agents = {agent.name: agent for agent in await driver.agents()}
    name = turn.agent or next(iter(agents), "")
    if name not in agents:
        raise _unknown("agent", name, [agent.name for agent in agents.values() if not agent.hidden])
    model = turn.model or agents[name].model or await driver.default_model()
    if model:
        _check_model(model, await driver.models(), server)
    return replace(turn, model=model)


def _check_model(model: str, models: list[str], server: Server) -> None:
    provider = model.partition("/")[0]
    reason = server.left_alone.get(provider)
    if not reason and model not in models:
        raise _unknown("model", model, models)
    if provider not in server.proxied:
        raise TokenweirError(
            f"`{model}` would bypass the proxy, and so its guards and caps: {reason or 'tokenweir does not know it'}"
        )


def _unknown(kind: str, name: str, known: list[str]) -> TokenweirError:
    nearest = difflib.get_close_matches(name, known, n=5, cutoff=0)
    return TokenweirError(f"OpenCode has no {kind} `{name}` in this folder; the nearest are: {', '.join(nearest)}")
