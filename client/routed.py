"""What OpenCode needs so that it talks through the proxy, with none of its files changed."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from ..config.loading import Sources
from ..config.settings import Settings
from ..config.token import known_token
from ..core.errors import TokenweirError
from ..opencode.launch import Launch, user_config
from ..opencode.wiring import files, installation
from ..opencode.wiring.logins import carried_providers, has_outdated_plugin, still_direct
from ..opencode.wiring.plan import Wiring, plan_wiring
from ..snapshot.snapshot import load_snapshot
from .lease import Lease, leased_proxy

_STALE_ADDRESS = "the running proxy has another address for it, or none; restart the proxy"


@dataclass(frozen=True)
class RoutedOpenCode:
    """How to start OpenCode: the command, the variables to add to its environment, and what to tell the user first."""

    command: list[str]
    variables: dict[str, str]
    warnings: list[str]
    left_alone: dict[str, str]  # why each provider that talks directly to its host does
    proxied: list[str]  # the providers that go through the proxy


@contextmanager
def through_proxy(launch: Launch, sources: Sources, settings: Settings) -> Generator[RoutedOpenCode]:
    """Keeps a proxy running for the block, and yields how to start OpenCode so that it uses that proxy."""
    with leased_proxy(sources, settings) as lease:
        warnings = _check_settings(sources, settings, lease) + _upgrade_warnings(lease)
        config = user_config()
        project_config = files.read_merged(files.project_files(launch.directory))
        token = known_token(settings)
        registry = load_snapshot(Sources(sources.named_file, sources.flags | {"token": token})).registry
        refused = dict.fromkeys(lease.other_addresses(registry), _STALE_ADDRESS)
        wiring = plan_wiring(registry, config, project_config, refused, launch.needs_default_model)
        left_alone = _left_alone(launch, wiring, settings)
        warnings += [f"`{name}` is left alone: {reason}" for name, reason in left_alone.items()]
        if left_alone and settings.privacy.minimum == "local":
            warnings.append(_beyond_the_floor(left_alone))

        variables = launch.variables(wiring, settings.origin, config)
        variables[installation.VARIABLE] = installation.describe_installation(sources.named_file)
        if token:
            variables["TOKENWEIR_TOKEN"] = token
        proxied = [name for name in (*wiring.routed, *wiring.left_alone) if name not in left_alone]
        yield RoutedOpenCode(launch.command(), variables, warnings, left_alone, proxied)


def _beyond_the_floor(left_alone: dict[str, str]) -> str:
    names = ", ".join(f"`{name}`" for name in left_alone)
    fix = "list those that are in the cloud under `disabled_providers` in OpenCode's config"
    return f"your privacy.minimum (local) cannot refuse the models of {names}; {fix}"


def _upgrade_warnings(lease: Lease) -> list[str]:
    warnings: list[str] = []
    if lease.upgrade_advice:
        warnings.append(lease.upgrade_advice)
    if installation.copy_file().parent.is_dir() and not installation.has_current_copy():
        warnings.append("OpenCode's copy of our plugin is from another version; run `tokenweir setup` again")
    return warnings


def _left_alone(launch: Launch, wiring: Wiring, settings: Settings) -> dict[str, str]:
    """The providers that talk directly to their host. A listed login does so only if no plugin can carry it."""
    if "--pure" in launch.arguments:
        reason = "its login needs our plugin, and `--pure` loads none"
    elif has_outdated_plugin():
        reason = "its login needs a newer copy of our plugin; run `tokenweir setup` again"
    else:
        return still_direct(wiring.left_alone, settings)
    carried = [name for name in carried_providers(settings) if name in wiring.left_alone]
    return wiring.left_alone | dict.fromkeys(carried, reason)


def _check_settings(sources: Sources, settings: Settings, lease: Lease) -> list[str]:
    """Returns a warning if the running proxy has other settings than ours.

    Raises instead if it would ignore the user's privacy terms, or a file that the user named.
    """
    differing = lease.other_settings(settings)
    if not differing:
        return []
    problem = f"the proxy that is already running at {settings.origin} has other settings for: {', '.join(differing)}"
    ignored = lease.ignored_settings(settings)
    if "privacy" in ignored or (ignored and sources.named):
        raise TokenweirError(f"{problem}. Stop it, or start one of your own with --port")
    return [f"{problem}; those apply"]
