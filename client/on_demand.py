"""Starts the proxy for the plugin, which then takes a lease of its own."""

import time

from ..config.loading import Sources
from ..config.settings import Settings
from ..core.errors import TokenweirError
from ..opencode.install.extras import is_installed
from ..opencode.install.service import Service, service_manager
from .lease import await_proxy
from .running import is_running

SERVICE_PATIENCE = 20  # seconds


def installed_service() -> Service | None:
    """The service that `setup --service` installed, if it did."""
    service = service_manager()
    if service and is_installed(service.file):
        return service
    return None


def start_on_demand(sources: Sources) -> None:
    """Returns once a proxy listens. Where there is a service, a proxy of our own would take its port."""
    settings = sources.load()
    service = installed_service()
    if service:
        _await_service(service, settings)
    else:
        await_proxy(sources, settings)


def _await_service(service: Service, settings: Settings) -> None:
    service.wake()
    deadline = time.monotonic() + SERVICE_PATIENCE
    while not is_running(settings):
        if time.monotonic() > deadline:
            raise TokenweirError(
                f"its service does not answer at {settings.origin}; run `tokenweir setup --service` again"
            )
        time.sleep(0.1)
