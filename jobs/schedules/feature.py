"""How schedules plug into the engine."""

from ..engine import Feature
from ..job import Kind
from .adding import add
from .firing import firing, on_cancel
from .recurrence import on_due

FEATURE = Feature(
    calls={"/schedules/add": add},
    workflows={Kind.FIRING: firing},
    on_due={Kind.SCHEDULE: on_due},
    on_cancel={Kind.FIRING: on_cancel},
)
