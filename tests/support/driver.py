"""A scripted OpenCode server behind the Driver interface, in process."""

import copy
import time
from dataclasses import dataclass, field
from pathlib import Path

from tokenweir.opencode.sessions.driver import Agent, Outcome, Rule, Session

AGENTS = (
    Agent("build", "primary"),
    Agent("plan", "primary", rules=(Rule("edit", "*", "deny"),)),
    Agent("general", "subagent"),
    Agent("explore", "subagent", rules=(Rule("edit", "*", "deny"),)),
)


@dataclass
class Sent:
    """One prompt. Its turn runs until `outcome` is set."""

    session: str
    key: str
    text: str
    synthetic: bool
    outcome: Outcome | None = None
    diff: str = ""
    asking: list = field(default_factory=list)  # permission prompts that wait for an answer


class FakeDriver:
    """`script(sent)` gives each prompt's Outcome, or None to leave it running. By default all are done at once."""

    def __init__(self, script=None, directory=Path("/project"), agents=AGENTS, models=("acme/large",)):
        self.directory = directory
        self.script = script or (lambda sent: Outcome("done", f"did: {sent.text}"))
        self.known_agents = list(agents)
        self.known_models = list(models)
        self.sessions = {}
        self.sent = []
        self.busy = set()  # sessions that are busy with a turn of the user's
        self.spoke_at = {}
        self.interrupted = []
        self.refusals = []

    def add_session(self, session, **fields):
        self.sessions[session] = Session(session, self.directory, **fields)
        return session

    def user_speaks(self, session):
        self.spoke_at[session] = time.time()

    def running(self, session=None):
        return [sent for sent in self.sent if not sent.outcome and session in (None, sent.session)]

    def at(self, directory):
        other = copy.copy(self)
        other.directory = directory
        return other

    async def agents(self):
        return self.known_agents

    async def models(self):
        return self.known_models

    async def default_model(self):
        return next(iter(self.known_models), None)

    async def open(self, key, *, title, agent=None, model=None, parent=None, rules=()):
        session = f"ses_{key}"
        if session not in self.sessions:
            self.add_session(session, parent=parent, agent=agent, model=model, rules=tuple(rules))
        return session

    async def describe(self, session):
        return self.sessions.get(session)

    async def children(self, session):
        return [child.id for child in self.sessions.values() if child.parent == session]

    async def is_idle(self, session):
        return session not in self.busy and not self.running(session)

    async def user_spoke_since(self, session, time):
        return self.spoke_at.get(session, 0) > time

    async def was_sent(self, session, key):
        return self._find(session, key) is not None

    async def send(self, session, key, text, *, synthetic=False):
        if not self._find(session, key):
            sent = Sent(session, key, text, synthetic)
            self.sent.append(sent)
            sent.outcome = self.script(sent)

    async def outcome(self, session, key):
        sent = self._find(session, key)
        return sent and sent.outcome

    async def diff(self, session, key):
        sent = self._find(session, key)
        return sent.diff if sent else ""

    async def refuse_prompts(self, session, message):
        refused = []
        for sent in self.running(session):
            refused += sent.asking
            sent.asking = []
        self.refusals += [(session, what, message) for what in refused]
        return refused

    async def interrupt(self, session):
        self.interrupted.append(session)
        for sent in self.running(session):
            sent.outcome = Outcome("aborted", reason="it was interrupted")

    def _find(self, session, key):
        return next((sent for sent in self.sent if (sent.session, sent.key) == (session, key)), None)
