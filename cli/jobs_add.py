"""`tokenweir jobs add`: hands a prompt to the engine, and says when it will run and what could keep it from running."""

import shutil
import sys
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from ..client.agent_shell import refuse_in_agent_shell
from ..client.engine import call
from ..config.files import decoded, expanded
from ..config.loading import Sources
from ..core.errors import ConfigError
from ..core.jsonio import Json
from ..jobs.schedules.times import local_zone
from .jobs_text import clock, label, limits
from .output import print_result, printable

_PATIENCE = 180  # seconds; to check an agent or a model, the engine starts OpenCode
_MOST_READ = 1_000_000  # bytes; the engine refuses a prompt long before this


def add(sources: Sources, prompt: str | None, folder: Path, opencode: str, options: Json, as_json: bool) -> None:
    """`options` are fields of the engine's `Order`, which checks them."""
    refuse_in_agent_shell("tokenweir jobs add", "schedule_task")
    zone = options["zone"] or local_zone()
    order = options | {"prompt": _read(prompt), "directory": str(expanded(folder).resolve()), "zone": zone}
    if not options["session"]:
        order["program"] = _path_of(opencode)
    answer = call(sources, "/schedules/add", order, _PATIENCE)
    print_result(answer, partial(_show, zone=ZoneInfo(zone)), as_json)


def _path_of(program: str) -> str:
    found = shutil.which(program)
    if not found:
        raise ConfigError(f"cannot find `{program}`; install OpenCode, or name it with --opencode")
    return str(Path(found).absolute())


def _read(prompt: str | None) -> str:
    if prompt not in (None, "-"):
        return prompt.encode(errors="replace").decode()
    if sys.stdin.isatty():
        raise ConfigError("give the prompt as an argument, or pipe it in")
    content = sys.stdin.buffer.read(_MOST_READ + 1)
    if len(content) > _MOST_READ:
        raise ConfigError("the piped prompt is too long; keep the text in a file, and name that file in the prompt")
    return decoded(content, "the piped prompt").replace("\r\n", "\n")


def _show(answer: Json, zone: ZoneInfo) -> None:
    job = answer["job"]
    print(printable(f"Added {label(job)}, in {job['directory']}."))
    print(f"Next: {', '.join(clock(moment, zone) for moment in answer['next'])}")
    if job["kind"] == "follow_up":
        print("It is delivered once that session is open in OpenCode, and idle.")
    else:
        print(f"Limits: {limits(job['spec'])}. Anything that would ask for permission is refused.")
    if answer["warning"]:
        print(f"Note: {answer['warning']}")
