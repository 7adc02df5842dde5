"""A user service that keeps the proxy running: systemd on Linux, launchd on macOS."""

import os
import plistlib
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from ...config.loading import Sources
from ...config.paths import data_dir
from ...config.processes import own_command
from ...config.settings import ProviderSettings
from ...core.errors import TokenweirError
from ...profiles.registry import Registry
from ..wiring.files import stored_keys

_PATIENCE = 30  # seconds
_FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "OPENCODE_DB")
_WEB_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")  # in either case
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_TOKEN_VARIABLE = "TOKENWEIR_TOKEN"


class Service(ABC):
    """The proxy as a service of the user's, under one service manager."""

    program: str

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @abstractmethod
    def definition(self, command: list[str], variables: dict[str, str]) -> str: ...

    @abstractmethod
    def start(self) -> None:
        """Starts it afresh, now and at each login."""

    @abstractmethod
    def wake(self) -> None:
        """Starts it, unless it runs."""

    @abstractmethod
    def stop(self) -> None: ...

    def _call(self, *arguments: str, may_fail: bool = False) -> None:
        command = [self.program, *arguments]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_PATIENCE
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise TokenweirError(f"`{' '.join(command)}` failed: {error}") from None
        if done.returncode and not may_fail:
            raise TokenweirError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")


class Systemd(Service):
    """A systemd user unit, for Linux."""

    program = "systemctl"

    @property
    def file(self) -> Path:
        return platformdirs.user_config_path() / "systemd" / "user" / "tokenweir.service"

    def definition(self, command: list[str], variables: dict[str, str]) -> str:
        lines = [
            "[Unit]",
            "Description=tokenweir, a local proxy for OpenCode",
            "",
            "[Service]",
            "ExecStart=" + " ".join(_quoted(_portable(word).replace("$", "$$")) for word in command),
            *(f"Environment={_quoted(f'{name}={_portable(value)}')}" for name, value in variables.items()),
            "Restart=on-failure",
            "RestartSec=5",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def start(self) -> None:
        self._call("--user", "daemon-reload")
        self._call("--user", "enable", self.file.name)
        self._call("--user", "restart", self.file.name)

    def wake(self) -> None:
        self._call("--user", "start", self.file.name)

    def stop(self) -> None:
        self._call("--user", "disable", "--now", self.file.name)


def _portable(word: str) -> str:
    """The word with systemd's `%h` for the home folder."""
    home = f"{Path.home()}/"
    escaped = word.removeprefix(home).replace("%", "%%")
    if word.startswith(home):
        return f"%h/{escaped}"
    return escaped


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


class Launchd(Service):
    """A launch agent, for macOS."""

    program = "launchctl"
    _LABEL = "local.tokenweir"

    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self._LABEL}.plist"

    def definition(self, command: list[str], variables: dict[str, str]) -> str:
        job = {
            "Label": self._LABEL,
            "ProgramArguments": command,
            "EnvironmentVariables": variables,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "StandardErrorPath": str(data_dir() / "service.log"),
        }
        return plistlib.dumps(job).decode()

    def start(self) -> None:
        data_dir().mkdir(parents=True, exist_ok=True, mode=0o700)
        self.stop()
        self._call("bootstrap", f"gui/{os.getuid()}", str(self.file))

    def wake(self) -> None:
        self._call("bootstrap", f"gui/{os.getuid()}", str(self.file), may_fail=True)  # it fails if the job is loaded
        self._call("kickstart", f"gui/{os.getuid()}/{self._LABEL}")

    def stop(self) -> None:
        self._call("bootout", f"gui/{os.getuid()}/{self._LABEL}", may_fail=True)  # it fails if the job is not loaded


def service_manager() -> Service | None:
    service = Launchd() if sys.platform == "darwin" else Systemd()
    if shutil.which(service.program):
        return service
    return None


def service_definition(service: Service, sources: Sources) -> str:
    """The text of the service's file.

    It gets this shell's settings, so that it listens where OpenCode is told to look, but never the token.
    """
    variables = {
        name: value
        for name, value in sorted(os.environ.items())
        if value and (name in _FOLDER_VARIABLES or name.startswith("TOKENWEIR_")) and name != _TOKEN_VARIABLE
    }
    variables |= _network_variables()
    command = own_command("serve")
    variables.pop("TOKENWEIR_CONFIG", None)
    if sources.named:
        command += ["--config", str(sources.file.absolute())]
    return service.definition(command, variables)


def _network_variables() -> dict[str, str]:
    """How this shell reaches the internet. Paths are made absolute, since the service starts in another folder."""
    variables: dict[str, str] = {}
    for name, value in sorted(os.environ.items()):
        if value and name.upper() in _WEB_PROXY_VARIABLES:
            variables[name] = value
        elif value and name in _CERTIFICATE_VARIABLES:
            variables[name] = os.pathsep.join(str(Path(path).absolute()) for path in value.split(os.pathsep))
    return variables


def service_notes(registry: Registry, routed: Iterable[str], upstreams: dict[str, str]) -> list[str]:
    """The secrets and addresses that this shell has and a service would not."""
    stored = stored_keys()
    notes = [
        f"The service does not see {variable}, so it cannot fall back to `{name}`. "
        f"Store that key with `opencode auth login`."
        for name in _providers_in_use(registry, routed)
        if name in registry.providers and name not in stored
        for variable in registry.providers[name].key_env
        if os.environ.get(variable)
    ]
    notes += [
        f"The service does not see the variable in {url}, so `{name}` will fail. "
        f"Set providers.{name}.base_url in tokenweir.yml."
        for name, url in upstreams.items()
        if "{env:" in url and not registry.settings.providers.get(name, ProviderSettings()).base_url
    ]
    if os.environ.get(_TOKEN_VARIABLE):
        notes.append(f"The service does not see {_TOKEN_VARIABLE}. Set `token` in tokenweir.yml as well.")
    return notes


def _providers_in_use(registry: Registry, routed: Iterable[str]) -> list[str]:
    """Every provider that a request may reach: by name, by role, as the default or as a fallback."""
    routes = [*registry.profiles.values(), *registry.role_routes.values()]
    if registry.default_route:
        routes.append(registry.default_route)
    hops = [registry.find(name, route.provider) for route in routes for name in route.profile.fallback or ()]
    for hosts in registry.other_hosts.values():
        hops += hosts
    reached = [route.provider.id for route in (*routes, *hops) if route]
    return list(dict.fromkeys([*routed, *registry.settings.providers, *reached]))
