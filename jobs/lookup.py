"""Finding a job by what a person types: its id, the start of its id, or its name."""

import sqlalchemy as sa
from pydantic import BaseModel, Field

from ..core.errors import RequestError
from ..core.jsonio import Json
from .database import JOBS
from .engine import Engine, Feature
from .job import OPEN_STATES
from .records import Records

_MOST_NAMED = 5  # in the refusal of an ambiguous word
_IS_OPEN = JOBS.c.state.in_(OPEN_STATES)


class _Typed(BaseModel):
    word: str = Field(min_length=1)


def id_for(records: Records, word: str) -> str:
    """A name means the open job that has it, or else the latest. Runs and steps are found by id."""
    searches = [
        (JOBS.c.id == word, 1),
        (sa.and_(_is_named(word), _IS_OPEN), _MOST_NAMED),
        (_is_named(word), 1),
        # A step's id may begin with its parent's.
        (sa.and_(JOBS.c.id.istartswith(word, autoescape=True), JOBS.c.parent.is_(None)), _MOST_NAMED),
        (JOBS.c.id.istartswith(word, autoescape=True), _MOST_NAMED),
    ]
    with records.database.connect() as connection:
        for condition, limit in searches:
            query = sa.select(JOBS.c.id).where(condition).order_by(JOBS.c.created.desc()).limit(limit)
            ids: list[str] = list(connection.scalars(query))
            if len(ids) > 1:
                raise RequestError(f"`{word}` fits several jobs, such as {', '.join(ids)}; give a whole id")
            if ids:
                return ids[0]
    return records.get(word).id  # refuses it as any unknown id is refused


def open_job_named(records: Records, name: str) -> str | None:
    """Its id."""
    with records.database.connect() as connection:
        return connection.scalar(sa.select(JOBS.c.id).where(_is_named(name), _IS_OPEN).limit(1))


def _is_named(name: str) -> sa.ColumnElement[bool]:
    return sa.and_(sa.func.lower(JOBS.c.name) == sa.func.lower(name), JOBS.c.parent.is_(None))


async def _find(engine: Engine, body: Json) -> Json:
    return {"id": id_for(engine.records, _Typed.model_validate(body).word)}


FEATURE = Feature(calls={"/jobs/find": _find})
