"""The driver for OpenCode 1."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...core.jsonio import Json, as_list, as_object, as_text, dig, objects, present
from . import common
from .common import message_id, model_name, unless_missing
from .driver import TURNED_DOWN, Agent, Outcome, Rule, Session
from .transport import ApiError, Transport

_THEIR_NAMES = {"shell": "bash", "subagent": "task"}
_OUR_NAMES = {theirs: ours for ours, theirs in _THEIR_NAMES.items()}
_KEY = "tokenweir_key"
_LOOKS_FOR_PROMPT = 300
_LOOK_AGAIN = 0.1  # seconds
_MOST_SESSIONS = "1000"
# A tool's error when it was refused without a message, which ends the turn. Refusing one call so refuses its siblings.
_REFUSALS = ("The user rejected permission to use this specific tool call.", "The user dismissed this question")


@dataclass
class Version1:
    """A `Driver`, whose methods are described there."""

    transport: Transport
    directory: Path

    def at(self, directory: Path) -> "Version1":
        return replace(self, directory=directory)

    async def agents(self) -> list[Agent]:
        listed = objects(await self._get("/agent"))
        return [common.agent_of(agent["name"], agent, _rules(agent)) for agent in listed]

    async def models(self) -> list[str]:
        providers = objects(dig(await self._get("/config/providers"), "providers"))
        return [f"{provider['id']}/{model}" for provider in providers for model in as_object(provider.get("models"))]

    async def default_model(self) -> str | None:
        """None if the config names none: OpenCode 1 then chooses at the first prompt."""
        return dig(await self._get("/config"), "model")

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
        # The server chooses the id, so the key is kept in the session to find it again.
        for session in objects(await self._get("/session", search=title, limit=_MOST_SESSIONS)):
            if dig(session, f"metadata.{_KEY}") == key:
                return session["id"]
        body = present(title=title, agent=agent, model=common.model_reference(model), parentID=parent)
        body |= {"metadata": {_KEY: key}, "permission": [_written(rule) for rule in rules]}
        return (await self._post("/session", body))["id"]

    async def describe(self, session: str) -> Session | None:
        found = as_object(await unless_missing(self._get(f"/session/{session}")))
        if not found:
            return None
        model = model_name(as_object(found.get("model")))
        folder = Path(found["directory"])
        return Session(session, folder, found.get("parentID"), found.get("agent"), model, _rules(found))

    async def children(self, session: str) -> list[str]:
        return [child["id"] for child in objects(await self._get(f"/session/{session}/children"))]

    async def is_idle(self, session: str) -> bool:
        status = as_object(await self._get("/session/status")).get(session)
        return dig(status, "type") in (None, "idle")

    async def user_spoke_since(self, session: str, time: float) -> bool:
        messages = await self._messages(session)
        return any(_is_the_users(message) and dig(message, "info.time.created") > time * 1000 for message in messages)

    async def was_sent(self, session: str, key: str) -> bool:
        message = await unless_missing(self._get(f"/session/{session}/message/{message_id(session, key)}"))
        return bool(dig(message, "parts"))

    async def send(self, session: str, key: str, text: str, *, synthetic: bool = False) -> None:
        if await self.was_sent(session, key):  # a repeat would run a failed or aborted turn again
            return
        found = as_object(await self._get(f"/session/{session}"))
        part = {"id": common.derived_id("prt_weir", session, key), "type": "text", "text": text, "synthetic": synthetic}
        # A prompt that names no agent gets the default one, whatever the session's was.
        body = present(messageID=message_id(session, key), agent=found.get("agent"), parts=[part])
        if found.get("model"):
            body["model"] = {"providerID": dig(found, "model.providerID"), "modelID": dig(found, "model.id")}
        if dig(found, "model.variant") not in (None, "default"):
            body["variant"] = dig(found, "model.variant")
        await self._post(f"/session/{session}/prompt_async", body)
        for _ in range(_LOOKS_FOR_PROMPT):
            if await self.was_sent(session, key):
                return
            await asyncio.sleep(_LOOK_AGAIN)
        raise ApiError(400, "it did not take the prompt; check that the session's agent and model still exist")

    async def outcome(self, session: str, key: str) -> Outcome | None:
        return await common.confirmed(partial(self._look, session, key))

    async def diff(self, session: str, key: str) -> str:
        return common.unified_diff(await self._get(f"/session/{session}/diff", messageID=message_id(session, key)))

    async def refuse_prompts(self, session: str, message: str) -> list[str]:
        refused: list[str] = []
        for asked in await self._waiting("/permission", session):
            await unless_missing(
                self._post(f"/permission/{asked['id']}/reply", {"reply": "reject", "message": message})
            )
            kind = _OUR_NAMES.get(asked["permission"]) or asked["permission"]
            refused.append(common.refusal(kind, as_list(asked.get("patterns"))))
        for asked in await self._waiting("/question", session):
            questions = [question.get("question") for question in objects(asked.get("questions"))]
            # Rejecting a question would end the turn, so the refusal is given as its answer.
            await unless_missing(
                self._post(f"/question/{asked['id']}/reply", {"answers": [[message]] * len(questions)})
            )
            refused.append(common.refusal("question", questions))
        return refused

    async def interrupt(self, session: str) -> None:
        await unless_missing(self._post(f"/session/{session}/abort", {}))

    async def _look(self, session: str, key: str) -> Outcome | None:
        if not await self.is_idle(session):
            return None
        messages = await self._messages(session)
        ids = [dig(message, "info.id") for message in messages]
        if message_id(session, key) not in ids:
            return None
        return _outcome(messages[ids.index(message_id(session, key)) + 1 :])

    async def _messages(self, session: str) -> list[Json]:
        return objects(await self._get(f"/session/{session}/message"))

    async def _waiting(self, path: str, session: str) -> list[Json]:
        return [asked for asked in objects(await self._get(path)) if asked.get("sessionID") == session]

    async def _get(self, path: str, **query: str) -> Any:
        return await self.transport.request("GET", path, {"directory": str(self.directory), **query})

    async def _post(self, path: str, body: Json) -> Any:
        return await self.transport.request("POST", path, {"directory": str(self.directory)}, body)


def _written(rule: Rule) -> Json:
    permission = _THEIR_NAMES.get(rule.permission, rule.permission)
    return {"permission": permission, "pattern": rule.pattern, "action": rule.effect}


def _rules(holder: Json) -> tuple[Rule, ...]:
    return tuple(
        Rule(_OUR_NAMES.get(rule["permission"]) or rule["permission"], rule["pattern"], rule["action"])
        for rule in objects(holder.get("permission"))
    )


def _is_ours(message: Json) -> bool:
    return as_text(dig(message, "info.id")).startswith(common.OUR_MESSAGES)


def _is_the_users(message: Json) -> bool:
    """OpenCode writes user messages of its own, as for a compaction."""
    if dig(message, "info.role") != "user" or _is_ours(message):
        return False
    return any(part.get("type") != "compaction" and not part.get("synthetic") for part in objects(message["parts"]))


def _outcome(later: list[Json]) -> Outcome:
    """How a turn ended, from the messages after its prompt. Nothing marks the end, so the last reply must show it."""
    replies: list[object] = []
    outcome = common.LOST
    for message in later:
        if _is_ours(message) or (outcome is not common.LOST and _is_the_users(message)):
            break
        if dig(message, "info.role") != "assistant":
            continue
        is_summary = bool(dig(message, "info.summary"))
        if not is_summary:
            replies.append(message["parts"])
        if not is_summary or dig(message, "info.error"):
            outcome = _ending(message)
    return replace(outcome, text=common.last_words(replies))


def _ending(reply: Json) -> Outcome:
    """How the turn ended, if this reply was its last."""
    error = as_object(dig(reply, "info.error"))
    if error.get("name") == "MessageAbortedError":
        return Outcome("aborted", reason=common.ABORTED)
    if error:
        return Outcome("failed", reason=as_text(dig(error, "data.message")) or as_text(error.get("name")))
    if any(as_text(dig(part, "state.error")) in _REFUSALS for part in objects(reply["parts"])):
        return Outcome("aborted", reason=TURNED_DOWN)
    if not dig(reply, "info.time.completed") or dig(reply, "info.finish") in (None, "tool-calls"):
        return common.LOST
    return Outcome("done")
