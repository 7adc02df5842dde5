"""The spending caps of running jobs, as the engine writes them down for the proxy: one small file each."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from .paths import data_dir, write_atomically


class JobCap(BaseModel):
    """A cap on one session and its subagents."""

    session: str = Field(pattern=r"^[\w-]+$")
    dollars: float = Field(ge=0, allow_inf_nan=False)
    until: float  # the job's time limit, in seconds since the epoch

    @property
    def file(self) -> Path:
        return _folder() / f"{self.session}.json"

    def save(self) -> None:
        write_atomically(self.file, self.model_dump_json().encode())


def saved_caps() -> list[JobCap]:
    caps: list[JobCap] = []
    for file in _folder().glob("*.json"):
        with suppress(OSError, ValidationError):
            caps.append(JobCap.model_validate_json(file.read_bytes()))
    return caps


def _folder() -> Path:
    return data_dir() / "jobs" / "caps"
