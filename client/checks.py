"""Runs `doctor`'s checks. Those that question the running proxy are here too."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

from ..config.loading import Sources
from ..config.settings import Settings
from ..config.token import is_loopback
from ..core.errors import TokenweirError
from ..core.jsonio import as_list, as_text, dig
from ..opencode.doctor.checks import audit
from ..opencode.doctor.layers import Finding, Layers, read_layers
from ..opencode.doctor.logins import login_findings
from ..opencode.install.record import read_record
from ..opencode.wiring.addresses import UNKNOWN_ADDRESS, base_url, points_at_proxy, provider_ids
from ..opencode.wiring.installation import has_current_copy
from ..profiles.providers import is_nearby
from ..profiles.registry import Registry
from ..snapshot.checks import route_findings
from ..snapshot.snapshot import load_snapshot
from ..snapshot.warnings import notes
from .lease import Lease, brief_lease
from .on_demand import installed_service
from .running import ask_proxy, is_running

CHECKS = (
    *("config", "proxy", "routing", "logins", "references", "ignored keys", "permissions", "pruners"),
    *("keys", "fallbacks", "retention", "catalogue"),
)


@dataclass(frozen=True)
class Diagnosis:
    """The checks that ran, and what they found."""

    checks: tuple[str, ...]
    findings: list[Finding]

    @property
    def failures(self) -> int:
        return sum(finding.fails for finding in self.findings)


def diagnose(sources: Sources, folder: Path) -> Diagnosis:
    """Checks OpenCode as it would start in `folder`. A config that cannot be read is the only finding."""
    try:
        findings = list(dict.fromkeys(_findings(sources, folder)))
    except TokenweirError as error:
        return Diagnosis(("config",), [Finding("config", str(error), "correct it; the other checks depend on it")])
    return Diagnosis(CHECKS, findings)


def _findings(sources: Sources, folder: Path) -> Iterator[Finding]:
    layers = read_layers(folder)
    snapshot = load_snapshot(sources)
    settings = snapshot.settings
    only_by_run = _is_used_only_by_run(layers, settings)
    starts_on_demand = only_by_run or _plugin_starts_it(settings)
    yield from _proxy_findings(snapshot.registry, starts_on_demand)
    yield from audit(layers, snapshot.registry, only_by_run)
    served = _served_logins(settings)
    if served is None and starts_on_demand:
        served = list(settings.logins)
    yield from login_findings(layers, settings, served, only_by_run)
    yield from route_findings(snapshot, layers, date.today())
    for note in notes(snapshot):
        yield Finding("catalogue", note, fails=False)


def _is_used_only_by_run(layers: Layers, settings: Settings) -> bool:
    """Whether nothing points at the proxy, and nobody keeps one running."""
    config = layers.combined()
    if read_record().configs or any(points_at_proxy(base_url(config, name), settings) for name in provider_ids(config)):
        return False
    with suppress(TokenweirError):  # the `proxy` check names the fault
        if not is_running(settings):
            return True
        lease = brief_lease(settings)
        return lease is not None and lease.is_on_demand
    return False


def _plugin_starts_it(settings: Settings) -> bool:
    """A service should be running already, so there its absence is a fault."""
    is_here = is_loopback(urlsplit(settings.origin).hostname or "")
    return is_here and has_current_copy() and not installed_service()


def _proxy_findings(registry: Registry, starts_on_demand: bool) -> Iterator[Finding]:
    """Whether a proxy runs, and with our settings. A service or a container may see other files than this shell."""
    settings = registry.settings
    try:
        is_up = is_running(settings)
        if not is_up and starts_on_demand:
            yield Finding("proxy", f"nothing is listening at {settings.origin}; it starts with OpenCode", fails=False)
            return
        if not is_up:
            fix = "run `tokenweir serve`, or `tokenweir setup --service` to have it start at login"
            yield Finding("proxy", f"nothing is listening at {settings.origin}", fix)
            return
        lease = brief_lease(settings)  # needs the token, which /healthz does not
        if lease is not None:
            if lease.upgrade_advice:
                yield Finding("proxy", lease.upgrade_advice, fails=lease.is_outdated is None)
            yield from _other_addresses(lease, registry)
            yield from _other_settings(lease, settings)
    except TokenweirError as error:
        yield Finding("proxy", str(error), "make `port` and `token` the same as the running proxy's")


def _served_logins(settings: Settings) -> list[str] | None:
    """The logins that the running proxy lists, or None if none runs. The `proxy` check names any fault."""
    served = None
    with suppress(TokenweirError):
        if settings.logins and is_running(settings):
            served = []  # a proxy from before logins has no such page
            served = [as_text(login) for login in as_list(dig(ask_proxy(settings, "/status/logins"), "logins"))]
    return served


def _other_addresses(lease: Lease, registry: Registry) -> Iterator[Finding]:
    for name in lease.other_addresses(registry):
        provider = registry.providers[name]
        if not provider.user_settings.base_url or provider.base_url == UNKNOWN_ADDRESS:
            continue
        theirs = as_text(lease.upstreams.get(name)) or UNKNOWN_ADDRESS
        # A container has a name of its own for this machine.
        is_local_too = provider.on_private_network and theirs != UNKNOWN_ADDRESS and is_nearby(theirs)
        problem = f"the running proxy has another address for `{name}`, or none"
        fix = f"set providers.{name}.base_url in the tokenweir.yml that it reads"
        yield Finding("proxy", problem, fix, fails=not is_local_too)


def _other_settings(lease: Lease, settings: Settings) -> Iterator[Finding]:
    differing = lease.other_settings(settings)
    if differing:
        problem = f"the running proxy has other settings than these checks read, for: {', '.join(differing)}"
        fails = "privacy" in lease.ignored_settings(settings)
        yield Finding("proxy", problem, "give both the same tokenweir.yml and TOKENWEIR_* variables", fails)
