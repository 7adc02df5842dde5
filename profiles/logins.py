"""A login as a provider. It is kept apart from the others, so that no name in a config can lead to it."""

from dataclasses import replace

from ..config.logins import login_hosts, served_hosts
from ..config.settings import ProviderSettings, Settings
from .catalog import ModelFacts
from .providers import Provider
from .retention import RetentionTable
from .route import Route, resolve
from .schema import Profile

ID_PREFIX = "login:"  # no other provider's id can hold a colon


def is_login_id(provider_id: str) -> bool:
    return provider_id.startswith(ID_PREFIX) and provider_id.removeprefix(ID_PREFIX) in login_hosts()


def build_logins(settings: Settings) -> dict[str, Provider]:
    """A provider for each host of the logins that the user listed, by id."""
    providers: dict[str, Provider] = {}
    for host in served_hosts(settings.logins, settings.login_urls):
        url = settings.login_urls.get(host.name, host.upstream or "")
        provider = Provider(
            id=ID_PREFIX + host.name,
            kind=host.provider,
            base_url=url,
            dialect=None,
            other_dialects=(),
            key_env=(),
            keyless=False,
            anonymous_key=None,
            needs_client=None,
            subscription=True,
            native_url=url,
            models_url=f"{url}/models",
            on_private_network=False,
            may_be_own=False,
            inherited=False,
            timeouts=settings.timeouts,
            user_settings=ProviderSettings(base_url=url),
            has_compatible_copy=False,
            is_login=True,
        )
        providers[provider.id] = provider
    return providers


def login_route(login: Provider, profile: Profile, known: ModelFacts | None, retention: RetentionTable) -> Route:
    """The route to a model through a login. `profile` and `known` describe that model as an API key reaches it.

    The price, the terms and the dialect are the key's alone.
    """
    profile = profile.model_copy(update={"cost": None, "retention": None, "dialect": None})
    route = resolve(f"{login.id}/{profile.model}", profile, login, known, retention)
    return replace(route, cost=None, dialect=None, self_hosted=False)
