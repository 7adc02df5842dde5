"""A login's vendor on loopback. OpenCode reaches it under the real host names, through a web proxy of the test's."""

import base64
import contextlib
import json
import sqlite3
from dataclasses import dataclass
from urllib.parse import urlsplit

from tokenweir.config.logins import login_hosts

from .launch import Launcher
from .network import Front, make_certificate
from .scratch import write_files

UPSTREAMS = {name: urlsplit(host.upstream) for name, host in login_hosts().items() if host.upstream}
_CLAIMS = base64.urlsafe_b64encode(json.dumps({"chatgpt_compute_residency": "eu"}).encode()).decode().rstrip("=")
TOKEN = f"dummy.{_CLAIMS}.token"
_STORED = {"type": "oauth", "access": TOKEN, "refresh": TOKEN, "expires": 4_000_000_000_000}
_COPILOT_MODELS = {"gpt-4.1": "/chat/completions", "gpt-5.5": "/responses", "claude-sonnet-4.6": "/v1/messages"}


@dataclass(frozen=True)
class Login:
    name: str  # in the `logins` setting
    provider: str
    model: str
    url: str  # where OpenCode sends its requests
    method: str | None = None  # one that only OpenCode 2 has


CODEX = Login("chatgpt", "openai", "gpt-6-sol", "chatgpt.com/backend-api/codex/responses")
SIGN_IN = Login("chatgpt", "openai", "gpt-6-sol", "api.openai.com/v1/responses", "chatgpt-token-sharing")
COPILOT = [
    Login("copilot", "github-copilot", model, f"api.githubcopilot.com{path}") for model, path in _COPILOT_MODELS.items()
]


def _copilot_model(name, path):
    limits = {"max_context_window_tokens": 200_000, "max_output_tokens": 32_000, "max_prompt_tokens": 168_000}
    capabilities = {"family": name, "limits": limits, "supports": {"tool_calls": True, "streaming": True}}
    naming = {"id": name, "name": name, "version": name}
    return naming | {"model_picker_enabled": True, "supported_endpoints": [path], "capabilities": capabilities}


class LoggedIn(Launcher):
    """An OpenCode with a dummy login, whose every HTTPS request ends at `vendor`."""

    def attach(self, login, vendor, authority, front):
        self.login, self.vendor = login, vendor
        vendor.pages["/models"] = {"data": [_copilot_model(*model) for model in _COPILOT_MODELS.items()]}
        del self.env["OPENCODE_DISABLE_DEFAULT_PLUGINS"]  # the logins are among them
        self.env |= dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://{front.address}")
        self.env["NODE_EXTRA_CA_CERTS"] = str(authority)
        write_files(self.home, {".local/share/opencode/auth.json": {login.provider: _STORED | {"accountId": "acct-1"}}})
        self.allow([login.name])

    def allow(self, logins, **settings):
        urls = {name: self.vendor.origin + upstream.path for name, upstream in UPSTREAMS.items()}
        self.configure({"logins": logins, "login_urls": urls} | settings)

    def store_in_database(self):
        """OpenCode 2 must have run once, so that it has its tables."""
        value = _STORED | {"methodID": self.login.method or "chatgpt-browser", "metadata": {"accountID": "acct-1"}}
        if self.login.name == "copilot":
            value = _STORED | {"methodID": "device"}
        row = ("cred_dummy", self.login.provider, "dummy", json.dumps(value), 1, 1, 1)
        columns = "id, integration_id, label, value, active, time_created, time_updated"
        with contextlib.closing(sqlite3.connect(self.home / ".local/share/opencode/opencode.db")) as database, database:
            database.execute("DELETE FROM credential")
            database.execute(f"INSERT INTO credential ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    @property
    def arguments(self):
        return ["run", "-m", f"{self.login.provider}/{self.login.model}"]


@contextlib.contextmanager
def logged_in(client, login, vendor, zen_url):
    names = "".join(f",DNS:{upstream.hostname}" for upstream in UPSTREAMS.values())
    authority, tls = make_certificate(client.home, [f"127.0.0.1{names}"])
    with Front(vendor.port, tls=tls, tunnel=True) as front:
        launcher = LoggedIn.of(client, zen_url)
        launcher.attach(login, vendor, authority, front)
        yield launcher
