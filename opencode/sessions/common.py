"""What the two drivers do alike."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from ...core.jsonio import Json, as_object, as_text, objects
from .driver import Agent, Outcome, Rule
from .transport import ApiError

OUR_MESSAGES = "msg_weir"
SECOND_LOOK = 2  # seconds; a session is idle for a moment at the start of a turn, and before an error is stored
LOST = Outcome("lost", reason="OpenCode stopped in the middle of the turn")
ABORTED = "it was interrupted in OpenCode"
_LONGEST_SUBJECT = 200  # characters


def derived_id(prefix: str, *names: str) -> str:
    """An id that the same names always give. OpenCode's ids are global, so a message's names include its session."""
    return prefix + hashlib.sha256("\n".join(names).encode()).hexdigest()[:22]


def message_id(session: str, key: str) -> str:
    return derived_id(OUR_MESSAGES, session, key)


def agent_of(name: str, listed: Json, rules: tuple[Rule, ...]) -> Agent:
    model = model_name(as_object(listed.get("model")))
    return Agent(name, listed["mode"], model, rules, bool(listed.get("hidden")))


def model_reference(model: str | None) -> Json | None:
    if not model:
        return None
    provider, _, name = model.partition("/")
    return {"providerID": provider, "id": name}


def model_name(reference: Json) -> str | None:
    if not reference:
        return None
    return f"{reference['providerID']}/{reference.get('id') or reference.get('modelID')}"


async def unless_missing(request: Awaitable[Any]) -> Any:
    """The answer, or None if what it asks about does not exist."""
    try:
        return await request
    except ApiError as error:
        if error.status != 404:
            raise
        return None


async def confirmed(look: Callable[[], Awaitable[Outcome | None]]) -> Outcome | None:
    """What `look` finds. A turn counts as lost only if it still seems so a little later."""
    outcome = await look()
    if outcome and outcome.ending == "lost":
        await asyncio.sleep(SECOND_LOOK)
        return await look()
    return outcome


def last_words(replies: Iterable[object]) -> str:
    """The text of the last reply that has any. Each reply is a list of parts."""
    words = ""
    for parts in replies:
        texts = [as_text(part.get("text")) for part in objects(parts) if part.get("type") == "text"]
        words = "\n".join(texts).strip() or words
    return words


def unified_diff(files: object) -> str:
    return "".join(as_text(file.get("patch")) for file in objects(files))


def refusal(kind: str, subjects: Iterable[object]) -> str:
    """One line of a job's record, such as `shell: git push`."""
    return f"{kind}: {', '.join(map(str, subjects))[:_LONGEST_SUBJECT]}"
