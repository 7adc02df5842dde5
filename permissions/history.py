"""The shell calls in OpenCode's history."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..core.jsonio import as_text
from ..opencode.history.reader import History, Session
from ..opencode.requests.tools import SHELLS


class ShellCall(NamedTuple):
    """A command line, with all that decides which rules apply to it."""

    line: str
    version: int
    folder: str
    agent: str


def shell_calls(history: History, sessions: Iterable[Session]) -> Counter[ShellCall]:
    """How often the model made each call. The user's own commands never prompt."""
    calls: Counter[ShellCall] = Counter()
    for session in sessions:
        for message in history.messages(session):
            if message.inherited or message.run_by_user:
                continue
            agent = as_text(message.data.get("agent")) or "build"
            for use in message.tool_uses:
                line = as_text(use.arguments.get("command"))
                if line and use.name in SHELLS:
                    calls[ShellCall(line, session.version, session.directory, agent)] += 1
    return calls
