"""`tokenweir run` as a user runs it, with the real OpenCode or a stand-in."""

import json
import os
import signal
import subprocess

from .opencode import _NO_DISCOVERY
from .proxy import COMMAND, PATIENCE
from .scratch import free_port, write_files


class Launcher:
    def __init__(self, program, home, project, env, zen_url):
        self.program, self.home, self.project, self.port = program, home, project, free_port()
        self.origin, self._zen_url = f"http://127.0.0.1:{self.port}", zen_url
        self.env = env | {"TOKENWEIR_OFFLINE": "1", "TOKENWEIR_PORT": str(self.port)}
        self.flags = []  # for `tokenweir run` itself
        self.configure({})

    @classmethod
    def of(cls, client, zen_url):
        extra = {"OPENCODE_CONFIG_CONTENT": json.dumps({"plugins": _NO_DISCOVERY})} if client.version == 2 else {}
        return cls(client.binary, client.home, client.project, client.env | extra, zen_url)

    def configure(self, settings):
        providers = {"opencode": {"base_url": self._zen_url}} | settings.get("providers", {})
        write_files(self.home, {".config/tokenweir/tokenweir.yml": settings | {"providers": providers}})

    def global_config(self, config):
        write_files(self.home, {".config/opencode/opencode.jsonc": config})

    def command(self, *args):
        return [*COMMAND, "run", *self.flags, "--opencode", str(self.program), "--", *args]

    def start(self, *args, stdin=subprocess.PIPE):
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            self.command(*args), cwd=self.project, env=self.env, text=True, start_new_session=True, **pipes
        )

    def run(self, *args):
        with self.start(*args, stdin=subprocess.DEVNULL) as process:
            try:
                output = process.communicate(timeout=3 * PATIENCE)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)  # its own session; a stuck OpenCode may not heed SIGTERM
                raise
        return subprocess.CompletedProcess(args, process.returncode, *output)
