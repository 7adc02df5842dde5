"""The features that the engine runs. Importing one registers its workflows with DBOS."""

from . import bridge, follow_ups, record_calls

FEATURES = [
    bridge.FEATURE,
    follow_ups.FEATURE,
    record_calls.FEATURE,
]
