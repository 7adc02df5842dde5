"""How schedules plug into the engine."""

from ..engine import Feature
from ..job import Kind
from .adding import add
from .recurrence import on_due

FEATURE = Feature(calls={"/schedules/add": add}, on_due={Kind.SCHEDULE: on_due})
