"""Every setting, with its default. docs/configuration.md describes each one."""

import hashlib
import json
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PlainSerializer, PositiveFloat, PositiveInt

from .hooks import Hooks
from .keep import KeepPatterns
from .logins import Logins, LoginUrls
from .quirks import Quirks
from .schema import PROVIDER_ID, BaseUrl, CanBeOff, DialectName, Folded, Name, Retention, Section, WebAddress, Words
from .spend import Spend


def _off_if_none(limit: float | None) -> float | str:
    """Write a limit that is off as `off`.

    Settings are dumped to be merged and then read again, where null would mean the default.
    """
    return "off" if limit is None else limit


Duration = Annotated[PositiveFloat | None, CanBeOff, PlainSerializer(_off_if_none, return_type=Any)]
Cap = Annotated[PositiveInt | None, CanBeOff, PlainSerializer(_off_if_none, return_type=Any)]
PruneMode = Annotated[Literal["off", "watch", "balanced", "lean"], Folded]
ProviderId = Annotated[str, Field(pattern=f"^{PROVIDER_ID}$"), Folded]


class Timeouts(Section):
    """Seconds to wait for a connection, for the first output, and between later events."""

    connect: Duration = 10
    first_output: Duration = 240  # under the 300 s after which OpenCode 1 stops waiting for headers
    stall: Duration = 180


class ProviderSettings(Section):
    """A provider that the user adds, or changes to a known one."""

    base_url: BaseUrl | None = None
    dialect: DialectName | None = None
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    like: Name | None = None
    retention: Retention | None = None
    passthrough: bool = False
    timeouts: Timeouts = Timeouts()
    quirks: Quirks = Quirks()
    spend: Spend = Spend()


class Privacy(Section):
    """The least private terms under which a prompt may be sent, and the exceptions."""

    minimum: Retention = "zero-retention"
    allow: Words = []


class Prune(Section):
    """How hard old history is cut, and the figures that the planner assumes."""

    mode: PruneMode = "balanced"
    keep: KeepPatterns = []
    fold: bool = True
    tools: bool | None = None  # None: only in lean
    cache_read: Annotated[float, Field(ge=0, le=1)] = 0.1
    reserve: Annotated[float, Field(ge=0, lt=1)] = 0.12


class Cache(Section):
    """What is done for a provider's prompt cache between requests."""

    keep_warm: bool = False


class FailoverSettings(Section):
    """Whether a session may move to another route, and whether routes are tried at once."""

    running_sessions: bool = True
    race: PositiveInt = 1
    hedge: bool = False


class Auto(Section):
    """How routes are chosen where the user names none."""

    mode: Annotated[Literal["balanced", "sota_only", "ultra_free"], Folded] = "balanced"
    top: PositiveInt = 10
    fallback_depth: NonNegativeInt = 5


class Discovery(Section):
    """Where lists of models come from, how often, and which models to leave out."""

    catalog_url: WebAddress = "https://models.opencode.ai/api.json"
    refresh_hours: Duration = 6
    block: Words = []
    block_defaults: bool = True
    extra_lists: Words = []


class Loops(Section):
    """After how many repeats a loop is warned of, vetoed and stopped."""

    enabled: bool = True
    warn: Annotated[int, Field(ge=2)] = 3
    veto: Annotated[int, Field(ge=2)] = 6
    stop: Annotated[int, Field(ge=3)] = 10


class CommandLists(Section):
    """Shell commands that the user forbids or permits."""

    deny: Words = []
    allow: Words = []


class Commands(CommandLists):
    """The command guard: its preset, the user's lists, and further lists by role."""

    preset: Annotated[Literal["default", "strict", "off"], Folded] = "default"
    roles: dict[Name, CommandLists] = {}


class Guards(Section):
    """The checks that stop a runaway or harmful session."""

    loops: Loops = Loops()
    step_cap: Cap = 1000
    step_caps: dict[Name, Cap] = {}
    repetition: bool = True
    commands: Commands = Commands()
    read_only: bool = True
    read_only_roles: Words = []
    hide_tools: dict[Name, Words] = {}


class Governor(Section):
    """The choice of reasoning effort from what the user asked for."""

    enabled: bool = True
    reminder: bool = True
    raise_paid: bool = False


class Events(Section):
    """Where events are posted."""

    webhooks: list[WebAddress] = []


class Jobs(Section):
    """Unattended work: what is offered or done unasked, and where jobs are kept."""

    tools: bool = False
    resume: bool = False
    review: Annotated[Literal["off", "risky", "always"], Folded] = "off"
    database_url: Annotated[str, Field(repr=False)] = ""
    keep_days: Duration = 30


class Settings(Section):
    """All of tokenweir.yml."""

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8437
    token: Annotated[str, Field(pattern=r"^[!-~]*$", repr=False)] = ""
    offline: bool = False
    upstream: BaseUrl | None = None
    default_provider: Name = "opencode"
    default_profile: str | None = None
    fallback: Words = []
    logins: Logins = []
    login_urls: LoginUrls = {}
    providers: dict[ProviderId, ProviderSettings] = {}
    profiles: dict[str, dict[str, Any]] = {}  # checked by the profile schema, once laid over any file of the same id
    roles: dict[Name, str] = {}
    tiers: dict[Name, str] = {}
    privacy: Privacy = Privacy()
    spend: Spend = Spend()
    prune: Prune = Prune()
    cache: Cache = Cache()
    failover: FailoverSettings = FailoverSettings()
    auto: Auto = Auto()
    guards: Guards = Guards()
    governor: Governor = Governor()
    events: Events = Events()
    jobs: Jobs = Jobs()
    hooks: Hooks = Hooks()
    discovery: Discovery = Discovery()
    timeouts: Timeouts = Timeouts()

    def digests(self) -> dict[str, str]:
        """A hash of each key's value, for two processes to compare how they would treat a request.

        Hashes, because a value may hold a secret.
        """
        values = self.model_dump(mode="json", exclude={"host", "port", "token", "offline"})
        return {key: hashlib.sha256(json.dumps(v, sort_keys=True).encode()).hexdigest() for key, v in values.items()}

    @property
    def origin(self) -> str:
        """Where a client on this machine reaches the proxy."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        if ":" in host:
            host = f"[{host}]"
        return f"http://{host}:{self.port}"
