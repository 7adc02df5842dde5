"""One `opencode serve` of our own. It outlives a killed engine, so that the next engine finds its turns unharmed."""

import json
import os
import secrets
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field

from ...client.routed import RoutedOpenCode, through_proxy
from ...client.running import free_port
from ...config.loading import Sources
from ...config.paths import write_atomically
from ...config.schema import merged
from ...config.settings import Settings
from ...core.errors import TokenweirError
from ...core.jsonio import Json, as_list
from ...opencode.launch import CONTENT, Launch, find_opencode, user_config
from ...opencode.wiring import files
from ...store.jobs_folder import jobs_dir
from .processes import MARK, end_marked, marked

_PASSWORD_VARIABLES = {1: "OPENCODE_SERVER_PASSWORD", 2: "OPENCODE_PASSWORD"}
_NOT_INHERITED = (*_PASSWORD_VARIABLES.values(), "OPENCODE_SERVER_USERNAME", "OPENCODE_PURE")
_DROPPED_BY_PLUGIN = "TOKENWEIR_STARTUP_VARIABLES"


def servers_dir() -> Path:
    return jobs_dir() / "servers"


class Server(BaseModel):
    """What is stored of a server while it runs."""

    mark: str = Field(default_factory=lambda: secrets.token_hex(16))
    password: str = Field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    program: str
    version: int
    directory: Path
    port: int
    pid: int | None = None
    proxied: list[str]
    left_alone: dict[str, str]

    @property
    def file(self) -> Path:
        return servers_dir() / f"{self.mark}.json"

    @property
    def log(self) -> Path:
        return self.file.with_suffix(".log")

    def is_alive(self) -> bool:
        return self.pid in marked(self.mark)

    def save(self) -> None:
        write_atomically(self.file, self.model_dump_json().encode())

    def end(self, *, gently: bool = False) -> None:
        """Ends the server and its commands, and forgets it."""
        end_marked(self.mark, gently=gently)
        self.log.unlink(missing_ok=True)
        self.file.unlink(missing_ok=True)


def start_server(program: str, directory: Path, sources: Sources, settings: Settings) -> Server:
    """Starts a server that can reach models only through the proxy. It listens a few seconds later."""
    port = free_port()
    launch = find_opencode(program, ["serve", "--hostname", "127.0.0.1", "--port", str(port)])
    if launch.version > 1:  # only then does it keep its password from the agent's shell
        launch = replace(launch, arguments=[*launch.arguments, "--stdio"])
    # `--dir` has the job's own project config considered. The server is told by its working directory instead.
    planned = replace(launch, arguments=[*launch.arguments, "--dir", str(directory)])
    with through_proxy(planned, sources, settings) as routed:
        server = Server(
            program=program,
            version=launch.version,
            directory=directory,
            port=port,
            proxied=routed.proxied,
            left_alone=routed.left_alone,
        )
        server.save()  # first, so that no process can exist without a record of its mark
        server.pid = _spawn(launch, server, _environment(server, routed))
        server.save()
    return server


def _spawn(launch: Launch, server: Server, environment: dict[str, str]) -> int:
    # OpenCode 2 stops when its input ends. Holding both ends of the pipe, it never sees that.
    reading, writing = os.pipe()
    try:
        with server.log.open("wb") as log:
            process = subprocess.Popen(
                launch.command(),
                cwd=server.directory,
                env=environment,
                stdin=reading,
                stdout=log,
                stderr=log,
                pass_fds=[writing],
                start_new_session=True,
            )
    except OSError as error:
        server.end()
        raise TokenweirError(f"cannot start {launch.program}: {error.strerror}") from None
    finally:
        os.close(reading)
        os.close(writing)
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay a zombie
    return process.pid


def _environment(server: Server, routed: RoutedOpenCode) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    environment |= routed.variables
    password = _PASSWORD_VARIABLES[server.version]
    config = merged(json.loads(routed.variables[CONTENT]), _unattended_config(server))
    return environment | {
        CONTENT: json.dumps(config),
        MARK: server.mark,
        password: server.password,
        _DROPPED_BY_PLUGIN: f"{routed.variables.get(_DROPPED_BY_PLUGIN, '')},{password}".lstrip(","),
        "PWD": str(server.directory),
    }


def _unattended_config(server: Server) -> Json:
    """Providers that would go around the proxy are switched off, since a subagent may name a model of its own."""
    theirs = merged(user_config(), files.read_merged(files.project_files(server.directory)))
    config: Json = {
        "autoupdate": False,
        "enabled_providers": server.proxied,
        "disabled_providers": [*as_list(theirs.get("disabled_providers")), *server.left_alone],
    }
    if server.version == 1:  # refusing one call refuses its siblings without a message, which would end the turn
        config["experimental"] = {"continue_loop_on_deny": True}
    return config
