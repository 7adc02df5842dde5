"""The options and help of `tokenweir jobs`. Each command imports the module that does its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from ..config.loading import Sources
from .commands import AsJson, ConfigFile

JobWord = Annotated[str, typer.Argument(metavar="JOB", help="A job's name, its id, or the start of its id.")]

jobs = typer.Typer(
    name="jobs",
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Run prompts later, or on a schedule.\n\nExample: tokenweir jobs list",
)


@jobs.command("add")
def add_job(
    prompt: Annotated[str | None, typer.Argument(metavar="PROMPT", help="Without one, it is read from stdin.")] = None,
    cron: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Five cron fields, or hourly, daily, nightly, weekdays, weekly or monthly."),
    ] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Once, at 17:30 or 2030-03-01T17:30.")] = None,
    delay: Annotated[str | None, typer.Option("--in", metavar="LENGTH", help="Once, after 20m or 1h30m.")] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Follow up in this session, instead of starting a fresh one.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Shown in lists, on the page and in events.")] = None,
    folder: Annotated[Path, typer.Option("--dir", help="The folder to work in.")] = Path(),
    agent: Annotated[str | None, typer.Option(help="An agent of OpenCode's, such as plan.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="PROVIDER/MODEL", help="OpenCode's default unless given.")
    ] = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="The longest that a run may take (30m unless given).")
    ] = None,
    cap: Annotated[
        str | None, typer.Option(metavar="DOLLARS", help="The most that a run may spend (1 unless given).")
    ] = None,
    zone: Annotated[
        str | None, typer.Option("--tz", metavar="ZONE", help="Such as Europe/Berlin. This machine's unless given.")
    ] = None,
    opencode: Annotated[str, typer.Option(metavar="PROGRAM", help="The OpenCode to run it with.")] = "opencode",
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Run a prompt on a schedule, or once at a later time.

    Example: tokenweir jobs add --cron "0 9 * * 1-5" "run the tests"
    """
    from .jobs_add import add

    when = {"cron": cron, "at": at, "delay": delay, "zone": zone}
    how = {"session": session, "name": name, "agent": agent, "model": model, "time_limit": time_limit, "cap": cap}
    add(Sources(config), prompt, folder, opencode, when | how, as_json)


@jobs.command("run")
def run_workflow(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The workflow's steps, in YAML or JSON.")],
    folder: Annotated[Path, typer.Option("--dir", help="The folder to work in.")] = Path(),
    cap: Annotated[str | None, typer.Option(metavar="DOLLARS", help="In place of the file's cap.")] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Run a workflow now, and print each step's result.

    Example: tokenweir jobs run audit.yml
    """
    from .jobs_run import run

    raise typer.Exit(run(Sources(config), file, folder, cap, as_json))


@jobs.command("list")
def list_jobs(
    ended: Annotated[int, typer.Option(ge=0, le=100_000, metavar="N", help="How many ended jobs to list.")] = 20,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """List the jobs that are waiting, running or lately ended.

    Example: tokenweir jobs list
    """
    from .jobs import list_jobs

    list_jobs(Sources(config), ended, as_json)


@jobs.command("show")
def show_job(job: JobWord, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Show how a job ended, its cost, final text and diff.

    Example: tokenweir jobs show 3fa9
    """
    from .jobs import show

    show(Sources(config), job, as_json)


@jobs.command("cancel")
def cancel_job(job: JobWord, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Cancel a job, and stop whatever it is running.

    Example: tokenweir jobs cancel nightly-tests
    """
    from .jobs import cancel

    cancel(Sources(config), job, as_json)
