"""The features that the engine runs. Importing one registers its workflows with DBOS."""

from . import bridge, follow_ups, lookup, record_calls, resume
from .schedules import feature as schedules
from .unattended import servers
from .workflows import feature as workflows

FEATURES = [
    servers.FEATURE,
    bridge.FEATURE,
    follow_ups.FEATURE,
    lookup.FEATURE,
    record_calls.FEATURE,
    resume.FEATURE,
    schedules.FEATURE,
    workflows.FEATURE,
]
