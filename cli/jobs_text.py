"""Jobs, as text for a terminal. A model wrote some of it, so all of it goes through `printable`."""

import textwrap
from datetime import datetime, tzinfo

from ..core.counts import counted
from ..core.durations import duration
from ..core.jsonio import Json, dig
from ..core.money import dollars
from .output import print_table, printable

_KINDS = {"firing": "run", "follow_up": "follow-up"}
_CHILDREN_SHOWN = 50
_SUMMARISED = 5  # each of the open jobs, and of those that have ended
_LONGEST_STATE = 70


def kind_of(job: Json) -> str:
    return _KINDS.get(job["kind"]) or job["kind"]


def label(job: Json) -> str:
    """Such as `schedule 3fa9c1d2e0 (tidy)`."""
    if job["name"]:
        return f"{kind_of(job)} {job['id']} ({job['name']})"
    return f"{kind_of(job)} {job['id']}"


def clock(moment: float, zone: tzinfo | None = None) -> str:
    """In the machine's zone, unless one is given."""
    return f"{datetime.fromtimestamp(moment).astimezone(zone):%a %Y-%m-%d %H:%M %Z}"


def show_jobs(jobs: list[Json]) -> None:
    if not jobs:
        print("No jobs. `tokenweir jobs add --help` shows how to add one.")
        return
    rows = [[job["id"], job["name"], kind_of(job), _brief_state(job), _when(job), _cost(job)] for job in jobs]
    print_table(["Id", "Name", "Kind", "State", "When", "Cost"], rows, right=["Cost"])


def show_summary(jobs: Json | None) -> None:
    """The Jobs section of `tokenweir status`."""
    if not jobs:
        return
    waiting = [job for job in jobs["listed"] if not job["ended"]][:_SUMMARISED]
    ended = [job for job in jobs["listed"] if job["ended"]][:_SUMMARISED]
    print(f"\nJobs: {jobs['open']:,} waiting or running. `tokenweir jobs list` shows more.")
    show_jobs([job | {"result": {"cost": job["cost"]}} for job in (*waiting, *ended)])


def show_job(answer: Json) -> None:
    """One job in full, with its runs or steps."""
    job = answer["job"]
    for title, value in _facts(job, answer["children"]).items():
        if value:
            print(printable(f"{title + ':':<12}{value}"))
    for title, path in (("Prompt", "spec.prompt"), ("Final text", "result.text"), ("Diff", "result.diff")):
        if dig(job, path):
            print(f"\n{title}:\n{_with_tabs(dig(job, path).rstrip())}")
    children = answer["children"]
    if children:
        print()
        show_jobs(children[:_CHILDREN_SHOWN])
        if len(children) > _CHILDREN_SHOWN:
            print(f"{counted(len(children) - _CHILDREN_SHOWN, 'earlier record')} not shown; --json has all.")
        print("\n`tokenweir jobs show ID` gives the text and the diff of each.")


def _facts(job: Json, children: list[Json]) -> dict[str, str | None]:
    spec = job["spec"]
    return {
        "Job": label(job),
        "Part of": job["parent"],
        "State": _state(job),
        "Folder": job["directory"],
        "Session": job["session"],
        "Schedule": spec.get("cron") and f"{spec['cron']}, in {spec['zone']}",
        "Due": job["due"] and job["state"] == "pending" and clock(job["due"]),
        "Started": job["started"] and clock(job["started"]),
        "Ended": job["ended"] and clock(job["ended"]),
        "Took": job["started"] and job["ended"] and duration(job["ended"] - job["started"]),
        "Agent": spec.get("agent"),
        "Model": spec.get("model"),
        "Limits": limits(spec),
        "Cost": _cost(job) or _cost_in_all(children),
    }


def limits(spec: Json) -> str | None:
    if spec.get("time_limit") is None or spec.get("cap") is None:
        return None
    return f"{duration(spec['time_limit'])} and {dollars(spec['cap'])} a run"


def _state(job: Json) -> str:
    state = job["state"]
    if job["kind"] == "schedule" and state == "pending":
        state = "active"
    reason = dig(job, "result.reason")
    if reason:
        return f"{state}: {' '.join(reason.split())}"
    return state


def _brief_state(job: Json) -> str:
    return textwrap.shorten(_state(job), _LONGEST_STATE, placeholder=" ...")


def _when(job: Json) -> str:
    if job["state"] == "pending" and job["due"]:
        return f"due {clock(job['due'])}"
    moment = job["ended"] or job["started"]
    if not moment:
        return ""
    return clock(moment)


def _cost(job: Json) -> str:
    cost = dig(job, "result.cost")
    if cost is None:
        return ""
    return dollars(cost)


def _cost_in_all(children: list[Json]) -> str | None:
    costs = [child["result"]["cost"] for child in children if child["result"]["cost"] is not None]
    if not costs:
        return None
    return f"{dollars(sum(costs))} in all"


def _with_tabs(text: str) -> str:
    """Tabs are harmless, and a diff needs them."""
    return "\t".join(map(printable, text.split("\t")))
