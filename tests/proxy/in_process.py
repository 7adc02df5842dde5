"""A proxy in the test's own process, whose network is a respx router and whose clock the test moves."""

import asyncio
from types import SimpleNamespace

import httpx

from tests.support.faults import stream_of
from tests.support.scratch import write_files
from tests.support.streams import URL, asking
from tokenweir.config.loading import Sources
from tokenweir.core.durations import DAY, HOUR
from tokenweir.proxy.app import create_app
from tokenweir.proxy.state.clock import Clock
from tokenweir.proxy.state.services import Services
from tokenweir.snapshot.snapshot import load_snapshot

NOON = 20_000 * DAY + 12 * HOUR
# For `chain_of`. Only respx answers at these names.
HOST_A = SimpleNamespace(url="https://a.test/v1")
HOST_B = SimpleNamespace(url="https://b.test/v1")


class ManualClock(Clock):
    def __init__(self, wall=NOON):
        self.wall = wall
        self.uptime = 100.0
        super().__init__()

    def now(self):
        return self.wall

    def steady(self):
        return self.uptime

    def sleep(self, seconds):
        self.wall += seconds
        self.uptime += seconds

    async def pause(self, seconds):
        self.sleep(seconds)


def answer(text="ok"):
    stream = stream_of("chat", text)
    content = b"".join([*stream.opening, *stream.output, *stream.ending])
    return httpx.Response(200, content=content, headers={"content-type": "text/event-stream"})


class InProcessProxy:
    """Its event loop runs only during a call, and no chore runs."""

    def __init__(self, config, network=None, clock=None):
        write_files(Sources().file.parent, {"tokenweir.yml": config or "{}"})
        transport = None  # real sockets, for a scripted provider
        if network is not None:
            transport = httpx.MockTransport(network.async_handler)
        self.services = Services(load_snapshot(Sources()), transport=transport, clock=clock)
        self._runner = asyncio.Runner()
        self.run = self._runner.run
        app = httpx.ASGITransport(create_app(self.services))
        self.client = httpx.AsyncClient(transport=app, base_url="http://localhost")

    def request(self, method, path, **options):
        return self.run(self.client.request(method, path, **options))

    def post(self, body=None, session="ses_1"):
        return self.request("POST", URL, json=body or asking(), headers={"x-opencode-session-id": session})

    def status(self):
        return self.request("GET", "/status").raise_for_status().json()

    def run_until(self, condition):
        async def poll():
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.005)

        self.run(asyncio.wait_for(poll(), 30))

    def close(self):
        self.run(self.services.close())
        self._runner.close()
