"""One use of a subcommand."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from ...core.errors import RequestError
from ...core.jsonio import Json
from ...opencode.requests.identity import SIDE_ROLES
from ...store import reports
from ...store.outcomes import Ending
from ...store.records import Choices
from ..state.services import Services


@dataclass(frozen=True, slots=True)
class Call:
    """What the user typed after the subcommand, and in which session."""

    services: Services
    session: str
    chooser: str
    argument: str

    @property
    def choices(self) -> Choices:
        return self.services.sessions.choices_of(self.session, self.chooser)

    async def choose(self, **fields: object) -> None:
        if not self.chooser:
            raise RequestError("Only tokenweir's plugin can change this. Run `tokenweir setup`, and restart OpenCode.")
        self.services.sessions.choose(self.session, self.chooser, replace(self.choices, **fields))
        await self.services.saved()

    async def answers(self) -> list[Json]:
        """The ledger's rows for the session's latest answers, oldest first, without titles and compactions."""
        query = partial(reports.session_attempts, session=self.session)
        rows = await asyncio.wrap_future(self.services.store.read(query))
        return [row for row in rows if row["outcome"] == Ending.OK and row["role"] not in SIDE_ROLES]
