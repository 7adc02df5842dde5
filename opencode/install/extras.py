"""What `setup` installs besides its config edits: the plugin always, the agents and the service if wanted."""

from pathlib import Path

from ...config.loading import Sources
from ...profiles.registry import Registry
from ..wiring import installation
from .agents import agent_files
from .plan import Plan, plan_setup, plugin_files
from .record import read_record
from .service import Service, service_definition, service_notes


def is_installed(file: Path) -> bool:
    """Whether an earlier `setup` wrote the file, and the user has kept it."""
    return read_record().installed(file) and file.exists()


def plan_with_extras(registry: Registry, sources: Sources, agents: bool, service: Service | None) -> Plan:
    """The whole of what `setup` would do. Agents that are installed are kept up to date even without `agents`."""
    wanted = plugin_files()
    if sources.named:  # the plugin starts the proxy with the same file
        wanted[installation.copy_file()] = installation.describe_installation(sources.file)
    for file, text in agent_files().items():
        if agents or is_installed(file):
            wanted[file] = text
    if service:
        wanted[service.file] = service_definition(service, sources)

    plan = plan_setup(registry, wanted)
    if service:
        plan.notes += service_notes(registry, plan.routed, plan.record.upstreams)
    if registry.settings.token:
        plan.notes.append("OpenCode reads the access token from TOKENWEIR_TOKEN; export it wherever OpenCode starts.")
    return plan
