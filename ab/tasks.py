"""Tasks, and the YAML file that lists them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import ConfigDict, Field, StringConstraints, ValidationError, field_validator
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from ..config.files import expanded, read_yaml
from ..config.schema import Section
from ..core.errors import ConfigError
from ..core.jsonio import as_object
from .git import GitError, holds, resolve, top_folder
from .suite import exercises

GRADE_SECONDS = 600.0
_NAME = re.compile(r"\w[\w.-]{0,79}")
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]


@dataclass(frozen=True, slots=True)
class Task:
    """A piece of work for the agent. Commands run in a shell, at the top of a fresh copy."""

    name: str  # safe as a file name
    prompt: str
    repository: Path | None  # None for a shipped task, which starts from `files`
    ref: str  # the commit to start from
    grade: str  # exits with 0 if the task is solved
    setup: str | None = None  # runs before the agent does
    restore: tuple[str, ...] = ()  # paths put back before grading, so that editing the tests gains nothing
    restore_from: str | None = None  # the commit that they come from; `ref` if None
    dependencies: tuple[str, ...] = ()  # ignored folders copied from the checkout, such as node_modules
    grade_seconds: float = GRADE_SECONDS  # the time limit of `grade`, and of `setup`
    files: Mapping[str, str] = field(default_factory=dict[str, str], repr=False, hash=False)
    grading_files: Mapping[str, str] = field(default_factory=dict[str, str], repr=False, hash=False)


class _Entry(Section):
    """A task as it is typed."""

    model_config = ConfigDict(coerce_numbers_to_str=False)  # as a number, the commit 0123456 has lost its zero

    name: _Text
    prompt: _Text
    repository: _Text = "."
    ref: _Text = "HEAD"
    grade: _Text
    setup: _Text | None = None
    restore: list[_Text] = []
    restore_from: _Text | None = None
    dependencies: list[_Text] = []
    grade_seconds: float = Field(GRADE_SECONDS, gt=0)

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise ValueError("use up to 80 letters, digits, dots, dashes and underscores")
        return name

    @field_validator("restore", "dependencies", mode="before")
    @classmethod
    def _one_or_many(cls, given: object) -> object:
        if isinstance(given, str):
            return [given]
        return given or []

    @field_validator("restore", "dependencies")
    @classmethod
    def _inside_the_copy(cls, given: list[str]) -> list[str]:
        paths = [PurePosixPath(text.replace("\\", "/")) for text in given]
        for path in paths:
            if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
                raise ValueError(f"{path} is not a file or folder inside the repository")
        return [str(path) for path in paths]


def load_tasks(path: Path) -> list[Task]:
    """The tasks in a YAML file, with each ref resolved to a commit. Raises `ConfigError`, naming the task at fault."""
    document: list[Any] = [(str(key).lower(), value) for key, value in as_object(read_yaml(path)).items()]
    match document:
        case [("tasks", [_, *_] as listed)]:
            entries: Sequence[Any] = listed
        case _:
            raise ConfigError(f"{path}: expected only `tasks:`, with a list in which each has a name, prompt and grade")
    tasks: dict[str, Task] = {}
    for number, given in enumerate(entries, 1):
        try:
            task = _task(_Entry.model_validate(given), path.parent)
        except ValidationError as error:
            raise ConfigError(f"{path}: task {number}: {_problem(error)}") from None
        except (GitError, ConfigError) as error:
            raise ConfigError(f"{path}: task {number}: {error}") from None
        # Names become file names, which some systems compare without case.
        if task.name.casefold() in tasks:
            raise ConfigError(f"{path}: task {number}: another task is already named {task.name}; rename one")
        tasks[task.name.casefold()] = task
    return list(tasks.values())


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    key = ".".join(str(part) for part in first["loc"])
    known = ", ".join(_Entry.model_fields)
    match first["type"]:
        case "model_type":
            return f"expected a mapping, with keys from: {known}"
        case "unknown_key":
            return f"unknown key `{first.get('ctx', {})['key']}`; the keys are: {known}"
        case "repeated_key":
            return f"`{first.get('ctx', {})['key']}` is set twice; remove one"
        case "missing":
            return f"`{key}` is missing"
        case "string_type":
            return f"`{key}` must be text; put it in quotes"
        case _:
            return f"`{key}`: {first['msg'].removeprefix('Value error, ')}"


def _task(entry: _Entry, folder: Path) -> Task:
    repository = top_folder(folder / expanded(entry.repository))
    restore_from = None
    if entry.restore_from is not None:
        if not entry.restore:
            raise ConfigError("`restore_from` needs `restore`, the paths to take from it")
        restore_from = resolve(repository, entry.restore_from)
    ref = resolve(repository, entry.ref)
    for name in entry.restore:
        # A mistyped path would leave the real tests open to the agent's edits.
        if not (holds(repository, ref, name) or holds(repository, restore_from or ref, name)):
            raise ConfigError(f"`restore`: {name} is in neither `ref` nor `restore_from`; check its spelling")
    for name in entry.dependencies:
        if not (repository / name).is_dir():
            raise ConfigError(f"`dependencies`: {repository / name} is not a folder; install them there first")
    return Task(
        name=entry.name,
        prompt=entry.prompt,
        repository=repository,
        ref=ref,
        grade=entry.grade,
        setup=entry.setup,
        restore=tuple(entry.restore),
        restore_from=restore_from,
        dependencies=tuple(entry.dependencies),
        grade_seconds=entry.grade_seconds,
    )


def save_tasks(tasks: Sequence[Task], path: Path) -> None:
    """Writes a new file that `load_tasks` reads. It never replaces one, which the user may have edited."""
    entries = [_entry(task) for task in tasks]
    yaml: Any = YAML()
    yaml.width = 10_000
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("# Review each prompt: it must say enough to pass the tests, which the agent will not see.\n")
            yaml.dump({"tasks": entries}, file)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}") from None


def _entry(task: Task) -> dict[str, object]:
    prompt = task.prompt
    if "\n" in prompt and prompt.replace("\n", "").isprintable():
        prompt = LiteralScalarString(prompt)
    entry: dict[str, object] = {
        "name": task.name,
        "prompt": prompt,
        "repository": str(task.repository),
        "ref": task.ref,
        "setup": task.setup,
        "grade": task.grade,
        "restore": list(task.restore),
        "restore_from": task.restore_from,
        "dependencies": list(task.dependencies),
        "grade_seconds": task.grade_seconds,
    }
    return {key: value for key, value in entry.items() if value}


def shipped_tasks() -> list[Task]:
    """The suite that comes with tokenweir. It needs only git and Python's standard library."""
    return [
        Task(
            name=exercise.name,
            prompt=exercise.prompt,
            repository=None,
            ref="HEAD",
            grade=exercise.grade,
            grade_seconds=60,
            files=exercise.files,
            grading_files=exercise.grading_files,
        )
        for exercise in exercises()
    ]
