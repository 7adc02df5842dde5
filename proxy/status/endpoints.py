"""The proxy's own endpoints."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version

from fastapi.routing import APIRoute
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from ...config.logins import served_hosts
from ...core.errors import RequestError
from ...core.jsonio import Json, dumps, present
from ...dialects.dialect import CHAT
from ...profiles.providers import UPSTREAM
from ...profiles.registry import AUTO_NAMES
from ...routing.failures import AttemptError
from ...store import reports
from ..state.services import Services
from ..upstream.model_list import fetch_model_list
from . import assets, metrics
from .document import build_status, read_ledger
from .models import Liveness, Model, ModelList, ResetResult, SessionAttempts, Status
from .spent import spent_status
from .switches import switches

MODEL_LIST_PATIENCE = 5  # seconds


class _JsonResponse(JSONResponse):
    """JSON with the status page's protective headers."""

    def __init__(self, content: object, status_code: int = 200, background: BackgroundTask | None = None) -> None:
        super().__init__(content, status_code, assets.HEADERS, background=background)

    def render(self, content: object) -> bytes:
        return dumps(content)


def _json_route(path: str, endpoint: Callable[..., object], model: type[Model], method: str = "GET") -> APIRoute:
    """A route whose answer FastAPI checks against `model`."""
    methods = [method]
    if method == "GET":
        methods.append("HEAD")
    return APIRoute(
        path,
        endpoint,
        methods=methods,
        response_model=model,
        response_model_exclude_unset=True,
        response_class=_JsonResponse,
    )


class Pages:
    """The endpoints that the proxy answers by itself. `routes` lists them for the app."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._version = version("tokenweir")  # now, since an upgrade changes what is on disk
        self.routes = [
            Route("/", self.home),
            _json_route("/healthz", self.healthz, Liveness),
            _json_route("/status", self.status, Status),
            _json_route("/status/reset", self.reset, ResetResult, "POST"),
            _json_route("/status/sessions/{session:path}", self.session, SessionAttempts),
            Route("/status/spent/{session:path}", self.spent),
            Route("/status/logins", self.logins),
            Route("/status/switches", self.switches),
            Route("/status/page/{name}", self.page_file),
            Route("/metrics", self.metrics),
            Route("/events", self.events),
            _json_route("/v1/models", self.models, ModelList),
        ]

    async def home(self, request: Request) -> Response:
        return RedirectResponse("/status")

    async def healthz(self) -> Json:
        return {"status": "ok", "name": "tokenweir", "version": self._version}

    async def status(self, request: Request) -> Response | Json:
        """The page for a browser, and JSON for any other client."""
        if "text/html" in request.headers.get("accept", "") and request.query_params.get("format") != "json":
            return assets.response("index.html")
        return await self._status()

    async def logins(self, request: Request) -> Response:
        """Tells the plugin which addresses to send here: UPSTREAM/PATH becomes /login/NAME/PATH."""
        settings = self._services.snapshot.settings
        hosts = [
            asdict(host) | {"upstream": host.upstream or settings.login_urls[host.name]}
            for host in served_hosts(settings.logins, settings.login_urls)
        ]
        return _JsonResponse({"logins": list(dict.fromkeys(settings.logins)), "hosts": hosts})

    async def switches(self, request: Request) -> Response:
        return _JsonResponse(switches(self._services.snapshot.settings))

    async def spent(self, request: Request) -> Response:
        return _JsonResponse(await spent_status(self._services, request.path_params["session"]))

    async def page_file(self, request: Request) -> Response:
        return assets.response(request.path_params["name"])

    async def metrics(self, request: Request) -> Response:
        services = self._services
        totals = await asyncio.wrap_future(services.store.read(reports.totals))
        collector = metrics.Collector(
            await self._status(), totals, services.snapshot.registry, not services.store.problem
        )
        # On a thread, since the first scrape imports the client library.
        return Response(await asyncio.to_thread(collector.render), 200, assets.HEADERS, metrics.MEDIA_TYPE)

    async def _status(self) -> Json:
        services = self._services
        now = services.now()
        query = partial(read_ledger, snapshot=services.snapshot, limits=services.meter.limits(), now=now)
        ledger = await asyncio.wrap_future(services.store.read(query))
        warnings = [services.config_problem, services.store.problem, services.store.notice]
        return build_status(services.snapshot, services.health, ledger, now, warnings)

    async def session(self, session: str) -> Json:
        query = partial(reports.session_attempts, session=session)
        attempts = await asyncio.wrap_future(self._services.store.read(query))
        notices = [{"time": event.time, "text": event.detail} for event in self._services.meter.notices_for(session)]
        return {"attempts": attempts} | present(cap_notices=notices or None)

    async def reset(self, profile: str = "") -> Response | Json:
        """Ends the cooldowns of a profile, or of every route, and lets the sessions that left it return."""
        services = self._services
        try:
            routes = services.snapshot.registry.to_reset(profile) if profile else None
        except RequestError as error:
            return _JsonResponse(CHAT.writer.error(error.status, error.code, str(error)), error.status)
        return {"cleared": await services.reset(routes)}

    async def events(self, request: Request) -> Response:
        return StreamingResponse(self._services.feed.stream(), 200, {"cache-control": "no-store"}, "text/event-stream")

    async def _upstream_models(self) -> list[str]:
        """What the server of `--upstream` lists now. Nothing, if it does not say."""
        snapshot = self._services.snapshot
        provider = snapshot.registry.default_provider
        try:
            async with asyncio.timeout(MODEL_LIST_PATIENCE):
                return list(await fetch_model_list(provider, snapshot.own_key(provider), self._services.upstream))
        except (AttemptError, TimeoutError, ValueError):
            return []

    async def models(self) -> Json:
        registry = self._services.snapshot.registry
        owners = {name: route.provider.id for name, route in registry.profiles.items()}
        if registry.default_provider.id == UPSTREAM:  # /v1 then leads there, and not to the shipped profiles
            own = {name: owner for name, owner in owners.items() if not registry.is_shipped(name)}
            owners = dict.fromkeys(await self._upstream_models(), UPSTREAM) | own
        owners |= dict.fromkeys(AUTO_NAMES, "tokenweir")
        created = int(self._services.started)
        listed = [
            {"id": name, "object": "model", "created": created, "owned_by": owner} for name, owner in owners.items()
        ]
        return {"object": "list", "data": listed}
