"""`tokenweir serve` as a user runs it: a process of its own, in a scratch home."""

import os
import socket
import subprocess
import time
from pathlib import Path

import httpx

from . import processes
from .processes import COMMAND, PATIENCE
from .scratch import clean_environment, free_port, refusing_server, write_files
from .wire import encode, path_of

__all__ = ["COMMAND", "PATIENCE", "Proxy"]


class Proxy:
    """Zen is `zen_url`, or else a server that refuses, unless the config gives it a `base_url`.

    The process is forked, unless it is `fresh`: a new interpreter, which a test needs to measure memory.
    """

    def __init__(self, home, config=None, args=(), env=None, files=None, zen_url=None, port=None, fresh=False):
        self.home, self.args, self.port = home, tuple(args), port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.refuser = refusing_server()
        self.env = clean_environment(home, self.refuser) | {"TOKENWEIR_OFFLINE": "1"} | (env or {})
        self.config_file = home / ".config/tokenweir/tokenweir.yml"
        self.client = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False, verify=False)
        self.process = None
        self.fresh = fresh
        self._zen_url = zen_url or self.refuser.url
        self._log_file = home / "serve.log"
        self.write_config(config or {})
        write_files(self.config_file.parent, files or {})

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self.client.close()
        self.refuser.close()

    def start(self):
        try:
            socket.create_server(("127.0.0.1", self.port)).close()
        except OSError as error:  # what listens there would be taken for the proxy
            raise RuntimeError(f"cannot use port {self.port}: {error.strerror}") from None
        args = ["serve", "--port", self.port, *self.args]
        # Forks share a hash seed, which would hide anything that a real restart puts in another order.
        fresh = self.fresh or self.process is not None
        with Path(os.devnull).open() as nothing, self._log_file.open("ab") as log:
            self.process = processes.start(args, self.env, self.home, nothing, log, log, fresh)
        deadline = time.monotonic() + PATIENCE
        while not self._listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"tokenweir did not start:\n{self.log()}")
            time.sleep(0.01)
        self.client.get("/healthz")  # the port may be open before the app is ready

    def stop(self):
        if self.process is None:
            return
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def write_config(self, config):
        providers = config.get("providers", {})
        zen = {"base_url": self._zen_url} | providers.get("opencode", {})
        whole = config | {"providers": providers | {"opencode": zen}}
        write_files(self.config_file.parent, {self.config_file.name: whole})

    def log(self):
        return self._log_file.read_text(errors="replace")

    def status(self):
        return self.client.get("/status").raise_for_status().json()

    def post(self, body, dialect="chat", provider=None, session="ses_1", headers=None):
        usual = {"content-type": "application/json"} | ({} if session is None else {"x-opencode-session-id": session})
        path = f"{f'/{provider}' if provider else ''}/v1{path_of(dialect, body)}"
        content = body if isinstance(body, bytes) else encode(body)
        return self.client.post(path, content=content, headers=usual | (headers or {}))

    def cli(self, *args, input=None):
        return processes.run(args, self.env | {"TOKENWEIR_PORT": str(self.port)}, self.home, input or "")

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
