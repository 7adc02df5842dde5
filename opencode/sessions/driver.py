"""What can be asked of an OpenCode server, in words that fit both versions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

Effect = Literal["allow", "ask", "deny"]
Ending = Literal["done", "failed", "aborted", "timed_out", "lost"]
TURNED_DOWN = "one of its calls was refused"  # the reason of a turn that OpenCode 1 ended for that


@dataclass(frozen=True)
class Rule:
    """One permission rule, in which the shell is `shell` and a subagent is `subagent`. The last that matches wins."""

    permission: str
    pattern: str
    effect: Effect


@dataclass(frozen=True)
class Agent:
    """An agent as the folder's config defines it."""

    name: str
    mode: str = "all"  # primary, subagent or all
    model: str | None = None  # provider/model, if the agent has its own
    rules: tuple[Rule, ...] = ()
    hidden: bool = False  # such as the one that writes titles


@dataclass(frozen=True)
class Session:
    """A session as it stands. `rules` are its own, which come after its agent's."""

    id: str
    directory: Path
    parent: str | None = None
    agent: str | None = None
    model: str | None = None  # provider/model
    rules: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """How a turn ended. It is `lost` if its server died in the middle."""

    ending: Ending
    text: str = ""  # the model's last words
    reason: str = ""  # why it is not `done`


class Driver(Protocol):
    """One server, seen from one folder. Any method may raise `ApiError` or `UnreachableError`.

    A `key` is any text that names one piece of work for good. Repeating a call with the same key does nothing twice.
    """

    directory: Path

    def at(self, directory: Path) -> "Driver":
        """The same server, for the sessions of another folder."""
        ...

    async def agents(self) -> list[Agent]:
        """The agents that can be named, with the default one first."""
        ...

    async def models(self) -> list[str]:
        """The models that can be named, as provider/model."""
        ...

    async def default_model(self) -> str | None: ...

    async def open(
        self,
        key: str,
        *,
        title: str,
        agent: str | None = None,
        model: str | None = None,
        parent: str | None = None,
        rules: Sequence[Rule] = (),
    ) -> str:
        """The id of this key's session, which is made if need be."""
        ...

    async def describe(self, session: str) -> Session | None:
        """None if there is no such session."""
        ...

    async def children(self, session: str) -> list[str]: ...

    async def is_idle(self, session: str) -> bool: ...

    async def user_spoke_since(self, session: str, time: float) -> bool:
        """Whether a prompt that `send` did not make came after `time`, in seconds since the epoch."""
        ...

    async def was_sent(self, session: str, key: str) -> bool: ...

    async def send(self, session: str, key: str, text: str, *, synthetic: bool = False) -> None:
        """Starts a turn with the session's agent and model, once per key. Wait for `is_idle` first.

        A `synthetic` text is a note from us, which is not shown as the user's words.
        """
        ...

    async def outcome(self, session: str, key: str) -> Outcome | None:
        """How the turn that was sent with this key ended. None until it has."""
        ...

    async def diff(self, session: str, key: str) -> str:
        """What that turn changed in the folder, as a unified diff."""
        ...

    async def refuse_prompts(self, session: str, message: str) -> list[str]:
        """Refuses what this one session is waiting to be asked, so that its model goes on. Says what each was."""
        ...

    async def interrupt(self, session: str) -> None:
        """Stops this one session's turn. `cancel` stops its children too."""
        ...


async def family(driver: Driver, session: str) -> list[str]:
    """The session and all that descend from it, parents first."""
    members = [session]
    for member in members:
        members.extend(await driver.children(member))
    return members


async def cancel(driver: Driver, session: str) -> None:
    """Stops the session and its descendants. OpenCode itself leaves children that were made by API running."""
    await driver.interrupt(session)  # first, so that it makes no more children
    for member in (await family(driver, session))[1:]:
        await driver.interrupt(member)
