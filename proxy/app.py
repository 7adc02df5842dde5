"""The ASGI application."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from .background.schedule import start_chores
from .http.access import AccessCheck
from .relay.endpoint import Relay
from .state.leases import Leases
from .state.services import Services
from .status.endpoints import Pages
from .status.job_spending import JobSpending
from .status.sidebar import Sidebar
from .weir.endpoint import Weir


def create_app(services: Services, token: str = "", leases: Leases | None = None) -> ASGIApp:
    """The whole proxy as an ASGI app. It binds no port, so `httpx.ASGITransport` can drive it in process.

    The chores run only during the app's lifespan, whose end also closes `services`.
    """
    leases = leases or Leases(services)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncGenerator[None]:
        start_chores(services)
        services.in_background(leases.expect_one())
        yield
        await services.close()

    relay = Relay(services)
    routes = [
        *Pages(services).routes,
        Route("/status/job-spending", JobSpending(services).answer),
        Route("/status/sidebar/{session:path}", Sidebar(services).answer),
        Route("/status/weir", Weir(services).answer, methods=["POST"]),
        Route("/status/lease", leases, methods=["POST"]),
        Route("/{path:path}", relay),
    ]
    api = FastAPI(routes=list(routes), lifespan=lifespan, openapi_url=None)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        """Spares a completion the search through the routes. The proxy's own POST endpoints are all under /status."""
        if scope.get("method") == "POST" and not scope["path"].startswith("/status"):
            await relay(scope, receive, send)
        else:
            await api(scope, receive, send)

    return AccessCheck(dispatch, token)
