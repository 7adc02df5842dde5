"""A provider that does as little as it can, so that timings show the proxy: `python -m benchmarks.provider PORT`."""

import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import wire

LONG_REPLY, LONG_REPLY_EVENTS = b"stream-a-long-reply", 1000


def _events(dialect, text):
    stream = wire.STREAMED[dialect](wire.Answer(1, "m", text, "", [], "stop", wire.Usage(10, 10), chunk=5))
    return [b"".join(stream.opening) + stream.output[0], *stream.output[1:], b"".join(stream.ending)]


WORDS = "ready" + "".join(f" {n:04}" for n in range(LONG_REPLY_EVENTS))
REPLIES = {
    path: {False: [b"".join(_events(dialect, "ready"))], True: _events(dialect, WORDS)}
    for dialect, path in wire.PATHS.items()
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        is_long = len(body) < 4096 and LONG_REPLY in body
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
        for event in [*REPLIES[self.path.removeprefix("/v1")][is_long], b""]:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
            if is_long:
                time.sleep(0.001)  # one event a read, as from a real model


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
