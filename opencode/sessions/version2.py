"""The driver for OpenCode 2."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...core.jsonio import Json, as_list, as_object, as_text, dig, objects, present
from . import common
from .common import message_id, model_name, unless_missing
from .driver import Agent, Outcome, Rule, Session
from .transport import Transport

_PAGE = 100  # rows


@dataclass
class Version2:
    """A `Driver`, whose methods are described there."""

    transport: Transport
    directory: Path

    def at(self, directory: Path) -> "Version2":
        return replace(self, directory=directory)

    async def agents(self) -> list[Agent]:
        listed = objects(await self._of_folder("/agent"))
        return [common.agent_of(agent["id"], agent, _rules(agent)) for agent in listed]

    async def models(self) -> list[str]:
        return [f"{model['providerID']}/{model['id']}" for model in objects(await self._of_folder("/model"))]

    async def default_model(self) -> str | None:
        return model_name(as_object(await self._of_folder("/model/default")))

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
        """A child is made in its parent's folder, whatever this driver's is."""
        session = common.derived_id("ses_weir", key)
        body = present(id=session, title=title, agent=agent, model=common.model_reference(model), parentID=parent)
        if not parent:
            body["location"] = {"directory": str(self.directory)}
        if rules:
            body["permissions"] = [_written(rule) for rule in rules]
        await self._post("/session", body)
        return session

    async def describe(self, session: str) -> Session | None:
        found = as_object(await unless_missing(self._get(f"/session/{session}")))
        if not found:
            return None
        model = model_name(as_object(found.get("model")))
        folder = Path(dig(found, "location.directory"))
        return Session(session, folder, found.get("parentID"), found.get("agent"), model, _rules(found))

    async def children(self, session: str) -> list[str]:
        return [child["id"] async for child in self._newest_first("/session", parentID=session)]

    async def is_idle(self, session: str) -> bool:
        return session not in as_object(await self._get("/session/active"))

    async def user_spoke_since(self, session: str, time: float) -> bool:
        async for message in self._newest_first(f"/session/{session}/message"):
            if dig(message, "time.created") <= time * 1000:
                break
            if message["type"] == "user" and not message["id"].startswith(common.OUR_MESSAGES):
                return True
        return False

    async def was_sent(self, session: str, key: str) -> bool:
        """A prompt that still waits in the inbox does not count. Sending it again only wakes the session."""
        return bool(await unless_missing(self._get(f"/session/{session}/message/{message_id(session, key)}")))

    async def send(self, session: str, key: str, text: str, *, synthetic: bool = False) -> None:
        if await self.was_sent(session, key):  # a repeat would be recorded as a success
            return
        route = "prompt"
        if synthetic:
            route = "synthetic"
        # A note that waits in an idle session, such as plan mode's, would get a whole turn ahead of a queued prompt.
        delivery = "queue"
        if await self.is_idle(session):
            delivery = "steer"
        body = {"id": message_id(session, key), "text": text, "delivery": delivery}
        await self._post(f"/session/{session}/{route}", body)

    async def outcome(self, session: str, key: str) -> Outcome | None:
        return await common.confirmed(partial(self._look, session, key))

    async def diff(self, session: str, key: str) -> str:
        prompt = await unless_missing(self._get(f"/session/{session}/message/{message_id(session, key)}"))
        if dig(prompt, "type") != "user":  # it has no diff for a turn that a synthetic note began
            return ""
        return common.unified_diff(await self._get(f"/session/{session}/diff", **{"from": prompt["id"]}))

    async def refuse_prompts(self, session: str, message: str) -> list[str]:
        refused: list[str] = []
        for asked in objects(await self._get(f"/session/{session}/permission")):
            path = f"/session/{session}/permission/{asked['id']}/reply"
            await unless_missing(self._post(path, {"decision": "reject", "message": message}))
            refused.append(common.refusal(asked["action"], as_list(asked.get("resources"))))
        for form in objects(await self._get(f"/session/{session}/form")):
            path = f"/api/session/{session}/form/{form['id']}"
            await unless_missing(self.transport.request("DELETE", path, {"message": message}))
            questions = [field.get("description") or field.get("title") for field in objects(form.get("fields"))]
            refused.append(common.refusal("question", questions))
        return refused

    async def interrupt(self, session: str) -> None:
        await unless_missing(self._post(f"/session/{session}/interrupt", None))

    async def _look(self, session: str, key: str) -> Outcome | None:
        if not await self.is_idle(session):
            return None
        prompt = message_id(session, key)
        later: list[Json] = []
        async for message in self._newest_first(f"/session/{session}/message"):
            if message["id"] == prompt:
                return _outcome(later[::-1])
            later.append(message)
        return None

    async def _newest_first(self, path: str, **query: str) -> AsyncIterator[Json]:
        position = {"order": "desc"}
        while True:
            page = await self.transport.request("GET", f"/api{path}", {"limit": str(_PAGE), **query, **position})
            rows = objects(dig(page, "data"))
            for row in rows:
                yield row
            if len(rows) < _PAGE or not dig(page, "cursor.next"):
                return
            position = {"cursor": dig(page, "cursor.next")}

    async def _of_folder(self, path: str) -> Any:
        return await self._get(path, **{"location[directory]": str(self.directory)})

    async def _get(self, path: str, **query: str) -> Any:
        return dig(await self.transport.request("GET", f"/api{path}", query), "data")

    async def _post(self, path: str, body: Json | None) -> None:
        await self.transport.request("POST", f"/api{path}", None, body)


def _written(rule: Rule) -> Json:
    return {"action": rule.permission, "resource": rule.pattern, "effect": rule.effect}


def _rules(holder: Json) -> tuple[Rule, ...]:
    return tuple(Rule(rule["action"], rule["resource"], rule["effect"]) for rule in objects(holder.get("permissions")))


def _outcome(later: list[Json]) -> Outcome:
    """How a turn ended, from the messages after its prompt. An `idle` row ends it, unless its server died first."""
    replies: list[object] = []
    outcome = common.LOST
    for message in later:
        if message["id"].startswith(common.OUR_MESSAGES):
            break
        if message["type"] == "assistant":
            replies.append(message.get("content"))
        if message["type"] == "idle":
            outcome = _ending(message)
            break
    return replace(outcome, text=common.last_words(replies))


def _ending(idle: Json) -> Outcome:
    if idle["outcome"] == "succeeded":
        return Outcome("done")
    if idle["outcome"] == "failed":
        return Outcome("failed", reason=as_text(dig(idle, "error.message")))
    return Outcome("aborted", reason=common.ABORTED)
