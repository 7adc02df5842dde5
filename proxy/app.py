"""The ASGI application."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.routing import Route
from starlette.types import ASGIApp

from .access import AccessCheck
from .pages import Pages
from .relay import Relay
from .state import State
from .upkeep import keep_house


def create_app(state: State, token: str) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncGenerator[None]:
        state.in_background(keep_house(state))
        yield
        await state.close()

    routes = [*Pages(state).routes, Route("/{path:path}", Relay(state))]
    return AccessCheck(FastAPI(routes=list(routes), lifespan=lifespan, openapi_url=None), token)
