"""Every command's options and help. Each imports the module that does its work only when it runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..config.loading import Sources
from ..config.schema import Category

ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="A settings file to use instead of your tokenweir.yml.")
]
Port = Annotated[int | None, typer.Option("--port", help="The proxy's port (8437 unless configured).")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HistoryFile = Annotated[
    Path | None, typer.Option("--db", help="An opencode.db or an exported session. OpenCode's own by default.")
]
ProfileId = Annotated[str, typer.Argument(metavar="ID", help="A profile, or provider/model.")]


class LogFormat(StrEnum):
    """How `serve` writes its log."""

    TEXT = "text"
    JSON = "json"


class Period(StrEnum):
    """The time that `status` breaks down by model and project."""

    TODAY = "today"
    MONTH = "month"
    ALL = "all"


def run(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="ARGS", help="Passed to OpenCode; put -- before them.")
    ] = None,
    config: ConfigFile = None,
    port: Port = None,
    opencode: Annotated[str, typer.Option(metavar="PROGRAM", help="The OpenCode to start.")] = "opencode",
    wait: Annotated[bool, typer.Option("--wait", help="When every route is spent, go on once one returns.")] = False,
) -> None:
    """Start OpenCode through the proxy, changing none of its files.

    Example: tokenweir run -- run "explain this repository"
    """
    from .run import run_opencode

    raise typer.Exit(run_opencode(Sources(config, {"port": port}), opencode, arguments or [], wait))


def serve(
    config: ConfigFile = None,
    host: Annotated[str | None, typer.Option(help="The address to bind. Any but loopback needs a token.")] = None,
    port: Port = None,
    upstream: Annotated[
        str | None, typer.Option(help="Make this OpenAI-compatible server the default provider.")
    ] = None,
    log_format: Annotated[
        LogFormat, typer.Option(help="One readable line a request, or one JSON object.")
    ] = LogFormat.TEXT,
    while_leased: Annotated[bool, typer.Option("--while-leased", hidden=True)] = False,
) -> None:
    """Run the proxy.

    Example: tokenweir serve --upstream http://localhost:11434/v1
    """
    from .serve import run_proxy

    run_proxy(Sources(config, {"host": host, "port": port, "upstream": upstream}), log_format, while_leased)


def setup(
    config: ConfigFile = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back what setup did, and nothing else.")] = False,
    only_print: Annotated[bool, typer.Option("--print", help="Show the changes and write nothing.")] = False,
    agents: Annotated[bool, typer.Option("--agents", help="Add reviewer, locate and verify subagents.")] = False,
    service: Annotated[bool, typer.Option("--service", help="Start the proxy at login (systemd, launchd).")] = False,
    permissions: Annotated[
        bool, typer.Option("--permissions", help="Allow the commands in your history that only read.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
) -> None:
    """Point your global OpenCode config at the proxy.

    Example: tokenweir setup --service --agents
    """
    from .setup import set_up_or_undo

    set_up_or_undo(
        Sources(config),
        undo=undo,
        agents=agents,
        service=service,
        permissions=permissions,
        only_print=only_print,
        yes=yes,
    )


def doctor(config: ConfigFile = None, port: Port = None, as_json: AsJson = False) -> None:
    """Check that OpenCode works through the proxy in this folder. Spends no quota.

    Example: tokenweir doctor --json
    """
    from .doctor import show_checks

    raise typer.Exit(show_checks(Sources(config, {"port": port}), as_json))


def status(
    period: Annotated[
        Period, typer.Option(case_sensitive=False, help="The time to break down by model and project.")
    ] = Period.MONTH,
    config: ConfigFile = None,
    port: Port = None,
    as_json: AsJson = False,
) -> None:
    """Show which routes are up, and what was spent and saved.

    Example: tokenweir status --period today
    """
    from .status import show_status

    show_status(Sources(config, {"port": port}), as_json, period)


def reset(
    profile: Annotated[str | None, typer.Argument(help="A profile id or provider/model. Without one, all.")] = None,
    config: ConfigFile = None,
    port: Port = None,
) -> None:
    """Clear a cooldown, so that every session tries the route again.

    Example: tokenweir reset glm-5.3-flash-free
    """
    from .reset import clear_cooldowns

    clear_cooldowns(Sources(config, {"port": port}), profile)


def models(
    category: Annotated[Category, typer.Option(help="The kind of work to rank for.")] = Category.CODING,
    top: Annotated[int, typer.Option(ge=1, help="How many to show.")] = 20,
    everyone: Annotated[bool, typer.Option("--all", help="Include providers that you have no key for.")] = False,
    refresh: Annotated[bool, typer.Option("--refresh", help="Fetch the catalogue and model lists first.")] = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Rank the free models that you can use, with reasons.

    Example: tokenweir models --category reasoning --top 5
    """
    from .models import show_models

    show_models(Sources(config), category, top, everyone=everyone, fetch_first=refresh, as_json=as_json)


def ask(
    prompt: Annotated[
        str | None, typer.Argument(help="The question. Piped text is added after it, or stands alone.")
    ] = None,
    category: Annotated[Category | None, typer.Option(help="Guessed if not given.")] = None,
    race: Annotated[
        int | None, typer.Option(ge=1, help="Start this many routes at once; each sees the prompt.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A profile or provider/model, instead of the fleet.")] = None,
    stdin: Annotated[
        bool | None,
        typer.Option("--stdin/--no-stdin", help="Wait for piped text, or ignore it. By default, wait 3 seconds."),
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Stream one answer from the best free model. Your privacy terms apply.

    Example: tokenweir ask "Why is the sky blue?" --category reasoning
    """
    from .ask import print_answer

    print_answer(Sources(config, {"failover": race and {"race": race}}), prompt, category, model, stdin)


def report(
    db: HistoryFile = None,
    split: Annotated[
        str | None, typer.Option(metavar="DATE", help="Compare equal windows before and after this date or time.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(help="Days in each window. The shorter side of the history by default.")
    ] = None,
    min_drop: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="Exit non-zero unless --metric fell by this much.")
    ] = None,
    metric: Annotated[str, typer.Option(help="Tokens per request: p50, p90, p99, mean or uncached.")] = "p50",
    permissions: Annotated[
        bool, typer.Option("--permissions", help="Show how many shell calls prompt, and which are safe to allow.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show where the context went in your OpenCode history. Reads only, and sends nothing.

    Example: tokenweir report --split 2026-11-01 --min-drop 20
    """
    from .report import show_report

    raise typer.Exit(show_report(db, split, days, min_drop, metric, permissions, as_json))


def replay(
    db: HistoryFile = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Estimate what pruning would have saved on your OpenCode history. Reads only, and sends nothing.

    Example: tokenweir replay --db session.json
    """
    from .replay import show_replay

    show_replay(Sources(config), db, as_json)


def inspect(
    session: Annotated[
        str | None, typer.Argument(help="An id, or the start of one. By default the latest, from this folder if any.")
    ] = None,
    db: HistoryFile = None,
    request: Annotated[int | None, typer.Option(metavar="N", help="Print this request as it was sent.")] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Set that request, or the last, beside the original.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Show what was cut from a session, what is held, and why. Reads only, and sends nothing.

    Example: tokenweir inspect --request 12 --diff
    """
    from .inspect import inspect_session

    inspect_session(Sources(config), session, db, request, diff, as_json)


def ab(
    tasks: Annotated[Path | None, typer.Argument(help="A YAML file of tasks. The shipped suite by default.")] = None,
    arm: Annotated[
        list[str] | None,
        typer.Option(help="off, balanced, lean or a settings file. Repeat it, the baseline first (off, balanced)."),
    ] = None,
    model: Annotated[str | None, typer.Option(help="A profile or provider/model. Your default if not given.")] = None,
    runs: Annotated[int, typer.Option(ge=1, le=1000, help="How often each task runs in each arm.")] = 1,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The agent's time for one run.")] = 1200,
    max_dollars: Annotated[float | None, typer.Option(help="Stop once all runs together have cost this.")] = None,
    max_requests: Annotated[int | None, typer.Option(ge=1, help="Send no more requests than this in all.")] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Approve permission prompts instead of refusing.")] = False,
    out: Annotated[Path | None, typer.Option(help="The folder for results. In the data folder by default.")] = None,
    from_git: Annotated[
        int | None, typer.Option(ge=1, metavar="N", help="Only draft N tasks from recent commits, into TASKS.")
    ] = None,
    test_command: Annotated[str | None, typer.Option(help="For --from-git: the command that runs the tests.")] = None,
    setup_command: Annotated[str | None, typer.Option(help="For --from-git: a command that prepares a copy.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
    opencode: Annotated[str, typer.Option(metavar="PROGRAM", help="The OpenCode to start.")] = "opencode",
) -> None:
    """Compare real tasks with and without pruning. Spends quota, and asks first.

    Example: tokenweir ab tasks.yml --arm off --arm lean --max-dollars 5
    """
    from .ab import Limits, Options, compare, draft

    if from_git or test_command or setup_command:
        draft(tasks, from_git, test_command, setup_command)
        return
    limits = Limits(max_requests, max_dollars)
    options = Options(tasks, arm or [], model, opencode, runs, timeout, limits, approve, out, yes, as_json)
    raise typer.Exit(compare(Sources(config), options))


profiles = typer.Typer(
    name="profiles",
    no_args_is_help=True,
    rich_markup_mode=None,
    help="See what each profile resolves to, and choose the default.\n\nExample: tokenweir profiles list",
)


@profiles.command("list")
def list_profiles(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List the profiles, with what each provider may do with your code.

    Example: tokenweir profiles list --json
    """
    from .profiles import show_list

    show_list(Sources(config), as_json)


@profiles.command()
def show(name: ProfileId, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show a profile's effort and budget by role, and its fallbacks.

    Example: tokenweir profiles show glm-5.3-flash-free
    """
    from .profiles import show_profile

    show_profile(Sources(config), name, as_json)


@profiles.command()
def use(
    name: ProfileId,
    yes: Annotated[
        bool, typer.Option("--yes", help="Accept its retention, and add it to privacy.allow if it needs that.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Make a profile the one where `auto` starts. Sets default_profile in your tokenweir.yml.

    Example: tokenweir profiles use glm-5.3-flash-free
    """
    from .profiles import use_profile

    use_profile(Sources(config), name, yes, as_json)


fallback = typer.Typer(
    name="fallback",
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Choose what takes over when the free models are spent.\n\nExample: tokenweir fallback add",
)


@fallback.command("add")
def add_fallback(
    name: Annotated[
        str | None,
        typer.Argument(metavar="ID", help="A profile, provider/model or provider. Without one, pick from a list."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept its price and its retention.")] = False,
    daily_cap: Annotated[
        str | None, typer.Option(metavar="DOLLARS", help="The most to spend at its provider in a day.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Add a route. Asks before a paid or less private one.

    Example: tokenweir fallback add groq
    """
    from .fallback import add

    add(Sources(config), name, yes, daily_cap)


@fallback.command("remove")
def remove_fallback(name: ProfileId, config: ConfigFile = None) -> None:
    """Take a route off the list.

    Example: tokenweir fallback remove ollama/MODEL
    """
    from .fallback import remove

    remove(Sources(config), name)


@fallback.command("list")
def list_fallbacks(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show the list, with each route's price and retention.

    Example: tokenweir fallback list --json
    """
    from .fallback import show_list

    show_list(Sources(config), as_json)


def start_proxy(port: Port = None) -> None:
    """Start the proxy, unless it runs. OpenCode's plugin calls this.

    Example: tokenweir start-proxy
    """
    from ..client.on_demand import start_on_demand

    start_on_demand(Sources(flags={"port": port}))


def start_engine() -> None:
    """Start the jobs engine, unless it runs. OpenCode's plugin calls this.

    Example: tokenweir start-engine
    """
    from ..client.engine import ensure_engine

    ensure_engine(Sources())


def hook(moment: str, session: str, directory: Annotated[Path, typer.Argument()] = Path()) -> None:
    """Run the hooks of one moment of a session, as the plugin does.

    Example: tokenweir hook idle test
    """
    from .hook import run_moment

    run_moment(moment, session, directory.absolute())
