"""Runs `doctor`'s checks. Those that question the running proxy are here too."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ..config.loading import Sources
from ..config.settings import Settings
from ..core.errors import TokenweirError
from ..core.jsonio import as_list, as_text, dig
from ..opencode.doctor.checks import audit
from ..opencode.doctor.layers import Finding, read_layers
from ..opencode.doctor.logins import login_findings
from ..opencode.wiring.addresses import UNKNOWN_ADDRESS
from ..profiles.providers import is_nearby
from ..profiles.registry import Registry
from ..snapshot.checks import route_findings
from ..snapshot.snapshot import load_snapshot
from ..snapshot.warnings import notes
from .lease import Lease, brief_lease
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
    yield from _proxy_findings(snapshot.registry)
    yield from audit(layers, snapshot.registry)
    yield from login_findings(layers, snapshot.settings, _served_logins(snapshot.settings))
    yield from route_findings(snapshot, layers, date.today())
    for note in notes(snapshot):
        yield Finding("catalogue", note, fails=False)


def _proxy_findings(registry: Registry) -> Iterator[Finding]:
    """Whether a proxy runs, and with our settings. A service or a container may see other files than this shell."""
    settings = registry.settings
    try:
        if not is_running(settings):
            fix = "run `tokenweir serve`, or `tokenweir setup --service` to have it start at login"
            yield Finding("proxy", f"nothing is listening at {settings.origin}", fix)
            return
        lease = brief_lease(settings)  # needs the token, which /healthz does not
        if lease is not None:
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
