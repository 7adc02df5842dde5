"""What a firing may do: no more than the session that asked for it, and never to make another job."""

from collections.abc import Sequence
from pathlib import Path

from ...core.errors import RequestError
from ...opencode.sessions.driver import Agent, Rule
from ..bridge import Bridge
from ..engine import Engine
from ..job import Job, Kind
from ..permissions import overlap
from .order import Asker, Spec

_UNREAD = "this session's permissions could not be read, so no job was added; try again"
_NO_NEW_JOBS = (Rule("schedule_task", "*", "deny"), Rule("workflow", "*", "deny"))


async def confined_to(engine: Engine, asker: Asker, job: Job) -> Job:
    """The job with the asking session's agent, model and rules. They come from its server, and not from the model."""
    if engine.records.list(session=asker.session, kinds=[Kind.FIRING, Kind.STEP], limit=1):
        raise RequestError("a session that a job started cannot create jobs; ask the user to add it")
    driver = await engine.shared(Bridge).owner(asker.session, Path(job.directory))
    if driver is None:
        raise RequestError(_UNREAD)
    session = await driver.describe(asker.session)
    if session is None:
        raise RequestError(_UNREAD)
    if session.parent:
        raise RequestError("a subagent cannot create jobs; leave that to the main session")
    if job.kind == Kind.FOLLOW_UP:  # it stays in that session
        return job
    agent = next((agent for agent in await driver.agents() if agent.name == asker.agent), None)
    if agent is None:
        raise RequestError(_UNREAD)
    spec = Spec.model_validate(job.spec)
    spec.agent = agent.name
    spec.model = session.model
    spec.agent_rules = list(agent.rules)
    spec.session_rules = list(session.rules)
    return job.model_copy(update={"spec": spec.model_dump(mode="json")})


def rules_for(spec: Spec, agents: Sequence[Agent]) -> tuple[Rule, ...]:
    """The rules of a firing's session. `agents` are those of its server.

    The asker's server may have had stricter settings than ours, and the user may have set a limit since. Both hold.
    """
    rules = [*spec.agent_rules, *spec.session_rules]
    today = [rule for agent in agents if agent.name == spec.agent for rule in agent.rules]
    if rules and today:
        rules = overlap(rules, today)
    return (*rules, *_NO_NEW_JOBS)
