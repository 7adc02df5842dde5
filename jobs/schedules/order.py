"""A request for a schedule or a single run: checking it, and making its job."""

import math
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from ...core.durations import MINUTE
from ...core.errors import ConfigError
from ...opencode.sessions.driver import Rule
from ..job import Job, Kind
from .cron import read_cron
from .times import local_zone, read_length, read_moment, zone_named

DEFAULT_TIME_LIMIT = 30 * MINUTE
DEFAULT_CAP = 1.0  # US dollars a run
LONGEST_NAME = 60
LONGEST_PROMPT = 100_000


class Spec(BaseModel):
    """What a schedule and each of its firings store. Fields may be added, but not changed."""

    version: int = 1
    prompt: str = Field(repr=False)
    cron: str | None = None
    zone: str
    agent: str | None = None
    model: str | None = None
    program: str | None = None  # OpenCode's path, since a service has a bare PATH
    time_limit: float  # seconds
    cap: float
    # If a session asked for the job: its agent's rules as they then were, and its own.
    agent_rules: list[Rule] = []
    session_rules: list[Rule] = []


class Asker(BaseModel):
    """The session whose tool call an order is."""

    session: str
    agent: str


class Order(BaseModel):
    """The body of `/schedules/add`. Times and lengths are text, as typed."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    prompt: str = Field(repr=False)
    directory: str
    cron: str | None = None
    at: str | None = None
    delay: str | None = None
    zone: str | None = None
    name: str | None = None
    agent: str | None = None
    model: str | None = None
    program: str | None = None
    time_limit: str | None = None
    cap: str | None = None
    session: str | None = None  # makes it a follow-up there
    asked_by: Asker | None = None


def job_for(order: Order, now: float) -> Job:
    """The job that the order asks for. Raises a `ConfigError` that says what is wrong with it."""
    _check(order)
    spec = Spec(
        prompt=order.prompt.strip(),
        zone=order.zone or local_zone(),
        agent=order.agent,
        model=order.model,
        program=order.program,
        time_limit=_time_limit(order.time_limit),
        cap=_cap(order.cap),
    )
    kind = Kind.FIRING
    if order.cron is None:
        due = _single_time(order, spec.zone, now)
    else:
        cron = read_cron(order.cron, spec.zone, now)
        spec.cron = cron.expression
        kind = Kind.SCHEDULE
        due = cron.next_after(now)
    name = _name(order.name) or Path(order.directory).name[:LONGEST_NAME]
    job = Job(kind=kind, name=name, directory=order.directory, created=now, due=due)
    if order.session is None:
        return job.model_copy(update={"spec": spec.model_dump(mode="json")})
    follow_up = {"kind": Kind.FOLLOW_UP, "name": _name(order.name), "session": order.session}
    return job.model_copy(update=follow_up | {"spec": {"prompt": spec.prompt}})


def _check(order: Order) -> None:
    if sum(when is not None for when in (order.cron, order.at, order.delay)) != 1:
        raise ConfigError("say when, with exactly one of --cron, --at and --in")
    if not order.prompt.strip():
        raise ConfigError("the prompt is empty; say what the job should do")
    if len(order.prompt) > LONGEST_PROMPT:
        raise ConfigError(f"a prompt has at most {LONGEST_PROMPT:,} characters; name a file in it instead")
    folder = Path(order.directory)
    if not folder.is_absolute() or not folder.is_dir():
        raise ConfigError(f"there is no folder {order.directory}; create it, or give another --dir")
    if order.model is not None and not all(order.model.partition("/")):
        raise ConfigError(f"--model: write {order.model!r} as provider/model, as `opencode models` lists it")
    if order.session is not None:
        _check_follow_up(order, order.session)


def _check_follow_up(order: Order, session: str) -> None:
    if not session.startswith("ses"):
        raise ConfigError(f"--session: {session!r} is no session's id; `opencode session list` shows them")
    if any(option is not None for option in (order.cron, order.agent, order.model, order.time_limit, order.cap)):
        raise ConfigError(
            "a follow-up comes once, and its session keeps its own settings: "
            "--session does not go with --cron, --agent, --model, --time-limit or --cap"
        )


def _single_time(order: Order, zone_name: str, now: float) -> float:
    zone = zone_named(zone_name)
    if order.at is not None:
        return read_moment(order.at, zone, now)
    return now + read_length(order.delay or "", "--in")


def _time_limit(text: str | None) -> float:
    if text is None:
        return DEFAULT_TIME_LIMIT
    return read_length(text, "--time-limit")


def _cap(text: str | None) -> float:
    if text is None:
        return DEFAULT_CAP
    try:
        cap = float(text.strip().removeprefix("$"))
    except ValueError:
        cap = math.nan
    if not 0 <= cap < math.inf:
        raise ConfigError(f"--cap: {text!r} is no amount of dollars. Write one as 0.50")
    return cap


def _name(text: str | None) -> str:
    name = (text or "").strip()
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise ConfigError(f"--name: use one line of at most {LONGEST_NAME} characters")
    return name
