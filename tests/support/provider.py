"""A model provider on loopback that answers from a script, in whichever dialect it is asked."""

import contextlib
import itertools
import re
import selectors
import socket
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from . import wire
from .received import Received
from .wire import Usage

CHARS_PER_TOKEN = 4
CACHE_BLOCK = 64 * CHARS_PER_TOKEN
_CACHE_MARKER = re.compile(rb',?"cache_control":\{[^{}]*\}')


@dataclass
class Say:
    text: str = ""
    reasoning: str = ""
    calls: list = ()  # of (name, arguments); arguments given as a string go out as they are
    finish: str | None = None  # stop, tool_calls, length or content_filter
    call_ids: list | None = None
    usage: Usage | dict | None = None  # in place of what the provider would count
    delay: float = 0  # seconds between the opening event and the first output
    gap: float = 0  # seconds between events
    chunk: int | None = None  # characters per delta
    then: str | None = None  # in place of the finish: cut, end, error or stall


@dataclass
class Fail:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    chunks: Iterable[bytes]  # each is sent before the next is asked for
    content_type: str = "text/event-stream"
    status: int = 200
    headers: dict = field(default_factory=dict)


class Hang:
    """Sends nothing, not even headers, until the peer hangs up."""


@dataclass
class Drop:
    """Closes the connection with no answer."""

    last_words: bytes = b""


def quota(retry_after=None):
    """Zen's answer once the day's free requests are spent."""
    error = {"type": "FreeUsageLimitError", "message": "Rate limit exceeded. Please try again later."}
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Fail(429, {"type": "error", "error": error, "metadata": {}}, headers)


class ScriptedProvider:
    def __init__(self):
        self.requests: list[Received] = []
        self.script = lambda received: Say("ok")
        self.pages = {}
        self._queued = deque()
        self._cached_prefixes = set()
        self._serials = itertools.count(1)
        self._lock = threading.Lock()
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def queue(self, *replies):
        self._queued.extend(replies)

    def close(self):
        self._server.stop()

    def reply_to(self, received):
        with self._lock:
            self.requests.append(received)
            if received.dialect and self._queued:
                return self._queued.popleft()
        if received.dialect:
            return self.script(received)
        missing = Fail(404, wire.error_body("chat", f"No such path: {received.path}"))
        return self.pages.get(received.path, self.pages.get(received.path.partition("?")[0], missing))

    def answer(self, received, say):
        serial = next(self._serials)
        prefix = "toolu" if received.dialect == "messages" else "call"
        ids = say.call_ids or [f"{prefix}_{serial}_{index}" for index in range(len(say.calls))]
        calls = [
            (call_id, name, arguments if isinstance(arguments, str) else wire.encode(arguments).decode())
            for call_id, (name, arguments) in zip(ids, say.calls, strict=True)
        ]
        usage = Usage(**say.usage) if isinstance(say.usage, dict) else say.usage
        written = len(say.text) + len(say.reasoning) + sum(len(arguments) for *_, arguments in calls)
        received.usage = usage or self._bill(received, written, len(say.reasoning))
        finish = say.finish or ("tool_calls" if calls else "stop")
        return wire.Answer(serial, received.model, say.text, say.reasoning, calls, finish, received.usage, say.chunk)

    def _bill(self, received, written, reasoned):
        """Whole blocks are cached where this model has already seen the prompt up to their end."""
        keys = ("tools", "system", "instructions", "systemInstruction", "messages", "input", "contents")
        in_order = [received.body.get(key) for key in keys]
        prompt = _CACHE_MARKER.sub(b"", wire.encode([part for part in in_order if part]))
        prefix, cached = hash(received.model), 0
        with self._lock:
            for end in range(CACHE_BLOCK, len(prompt) + 1, CACHE_BLOCK):
                prefix = hash((prefix, prompt[end - CACHE_BLOCK : end]))
                cached = end if prefix in self._cached_prefixes else cached
                self._cached_prefixes.add(prefix)
        return Usage(*(-(-size // CHARS_PER_TOKEN) for size in (len(prompt), written, cached, reasoned)))


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, provider):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider, self.connections, self.stopping = provider, set(), False

    def stop(self):
        self.stopping = True
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def serve(self):
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        received = Received(self.command, self.path, headers, self._read_body())
        try:
            self._send(received, self.server.provider.reply_to(received))
        except ConnectionError:
            self.close_connection = True
            if not self.server.stopping:
                received.disconnected.set()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_CONNECT = serve

    def _read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, received, reply):
        match reply:
            case Say() if received.streamed:
                self._stream(reply, wire.STREAMED[received.dialect](self.server.provider.answer(received, reply)))
            case Say():
                self._say_whole(received, reply)
            case Fail():
                self._whole(reply.status, reply.body, reply.headers)
            case Raw():
                self._start(
                    reply.status, {"content-type": reply.content_type, "transfer-encoding": "chunked"}, reply.headers
                )
                self._write(itertools.chain(filter(None, reply.chunks), [b""]))
            case Hang():
                self._pause(None)
            case Drop():
                self.wfile.write(reply.last_words)
                self.close_connection = True
            case _:
                self._whole(200, reply)

    def _stream(self, say, stream):
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        self._write(stream.opening)
        self._pause(say.delay)
        self._write(stream.output, say.gap)
        if say.then == "stall":
            self._pause(None)
        elif say.then == "cut":
            self.close_connection = True
        else:
            self._write([*{None: stream.ending, "error": [stream.error], "end": []}[say.then], b""])

    def _say_whole(self, received, say):
        body = wire.encode(wire.WHOLE[received.dialect](self.server.provider.answer(received, say)))
        self._pause(None if say.then == "stall" else say.delay)
        if say.then == "cut":
            self._start(200, {"content-type": "application/json", "content-length": len(body)})
            self.wfile.write(body[: len(body) // 2])
            self.close_connection = True
        else:
            instead = {None: body, "error": wire.error_body(received.dialect), "end": body[: len(body) // 2]}
            self._whole(200, instead[say.then])

    def _whole(self, status, body, headers=None):
        kind = "text/plain" if isinstance(body, str) else "application/json"
        content = body if isinstance(body, bytes) else body.encode() if isinstance(body, str) else wire.encode(body)
        self._start(status, {"content-type": kind, "content-length": len(content)}, headers)
        if self.command != "HEAD":
            self.wfile.write(content)

    def _start(self, status, usual, given=None):
        self.send_response(status)
        for name, value in (usual | {name.lower(): value for name, value in (given or {}).items()}).items():
            for line in value if isinstance(value, list) else [value]:
                self.send_header(name, str(line))
        self.end_headers()

    def _write(self, chunks, gap=0):
        """An empty chunk ends the body."""
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self._pause(gap)

    def _pause(self, seconds):
        """Waits, for ever if given None. A peer that awaits a reply sends nothing but its hang-up."""
        if seconds == 0:
            return
        with selectors.PollSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            if selector.select(seconds):
                raise ConnectionResetError
