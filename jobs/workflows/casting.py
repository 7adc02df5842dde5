"""Gives each step its agent, model and rules, or refuses the workflow."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.errors import ConfigError
from ...opencode.sessions.driver import Agent, Rule
from ..permissions import denies, may_edit, overlap
from .graph import Step, choices

# A step's own subagents would slip out of its `ask` rules, and nobody expects a question from a step.
NEVER = tuple(Rule(name, "*", "deny") for name in ("workflow", "schedule_task", "subagent", "question"))
READ_ONLY = (Rule("edit", "*", "deny"), Rule("shell", "*", "deny"))

# OpenCode lets this agent edit its plan file and use the shell; only its prompt keeps it from changing the project.
_PLANNING_AGENT = "plan"


@dataclass(frozen=True)
class Parent:
    """The session whose children the steps are. `rules` are its agent's, then its own."""

    agent: str
    model: str | None
    rules: tuple[Rule, ...]

    @property
    def writes(self) -> bool:
        return self.agent != _PLANNING_AGENT and may_edit(self.rules)


@dataclass(frozen=True)
class Role:
    """How a step runs. One that does not write has neither the editing tools nor the shell."""

    agent: str
    model: str | None
    writes: bool
    rules: tuple[Rule, ...]


def cast(steps: Sequence[Step], parent: Parent, agents: Sequence[Agent]) -> dict[str, Role]:
    """Each step's role, by its id. Raises `ConfigError` for a step that cannot have one."""
    shared: dict[tuple[str | None, bool | None], Role] = {}
    for step in steps:
        if (step.agent, step.writes) not in shared:
            agent = agent_named(step.agent or _default_agent(parent), agents, f"step `{step.id}`")
            shared[step.agent, step.writes] = _role(step, parent, agent)
    return {step.id: shared[step.agent, step.writes] for step in steps}


def agent_named(name: str, agents: Sequence[Agent], place: str) -> Agent:
    by_name = {agent.name.lower(): agent for agent in agents} | {agent.name: agent for agent in agents}
    agent = by_name.get(name) or by_name.get(name.lower())
    if not agent:
        offered = [each.name for each in agents if not each.hidden]
        raise ConfigError(f"{place}: unknown agent `{name}`; {choices(name, offered)}")
    return agent


def _default_agent(parent: Parent) -> str:
    """OpenCode 1 does not let `plan` start `general`."""
    if denies(parent.rules, "subagent", "general"):
        return "explore"
    return "general"


def _role(step: Step, parent: Parent, agent: Agent) -> Role:
    if denies(parent.rules, "subagent", agent.name):
        raise ConfigError(
            f"step `{step.id}`: the `{parent.agent}` agent may not start `{agent.name}` as a subagent; "
            "name another agent, or start from one that may"
        )
    if step.writes and not parent.writes:
        raise ConfigError(
            f"step `{step.id}`: it cannot write, since this `{parent.agent}` session may not; "
            "start it from an agent that may edit"
        )
    rules = [*overlap(parent.rules, agent.rules), *NEVER]
    writes = step.writes
    if writes is None:
        writes = parent.writes and agent.name != _PLANNING_AGENT and may_edit(rules)
    if not writes:
        rules += READ_ONLY
    return Role(agent.name, agent.model or parent.model, writes, tuple(rules))
