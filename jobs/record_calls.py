"""The calls that every kind of job shares: list, show and cancel."""

from pydantic import BaseModel, PositiveInt

from ..core.jsonio import Json
from .engine import Engine, Feature
from .job import Kind, State

_TEXTS = {"spec": {"prompt"}, "result": {"text", "diff"}}


class _Filter(BaseModel):
    kinds: list[Kind] = []
    states: list[State] = []
    parent: str | None = None
    session: str | None = None
    limit: PositiveInt | None = None


class _Named(BaseModel):
    id: str


async def _list(engine: Engine, body: Json) -> Json:
    jobs = engine.records.list(**_Filter.model_validate(body).model_dump())
    return {"jobs": [job.model_dump(mode="json", exclude=_TEXTS) for job in jobs]}


async def _show(engine: Engine, body: Json) -> Json:
    job = engine.records.get(_Named.model_validate(body).id)
    children = await _list(engine, {"parent": job.id})
    return {"job": job.model_dump(mode="json"), "children": children["jobs"]}


async def _cancel(engine: Engine, body: Json) -> Json:
    job = await engine.cancel(_Named.model_validate(body).id)
    return {"job": job.model_dump(mode="json")}


FEATURE = Feature(calls={"/jobs/list": _list, "/jobs/show": _show, "/jobs/cancel": _cancel})
