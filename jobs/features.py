"""The features that the engine runs. Importing one registers its workflows with DBOS."""

from . import record_calls

FEATURES = [
    record_calls.FEATURE,
]
