"""The `tokenweir` command. Each command imports what it needs when it runs, so that all start fast."""

import atexit
import gc
import io
import sys
from importlib.metadata import version as installed_version
from typing import Annotated, Any, cast

import typer

from ..core.errors import TokenweirError
from . import commands
from .jobs_commands import jobs

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})(commands.run)
app.command()(commands.serve)
app.command()(commands.setup)
app.command()(commands.doctor)
app.command()(commands.status)
app.command()(commands.reset)
app.command()(commands.models)
app.command()(commands.ask)
app.add_typer(commands.profiles)
app.add_typer(commands.fallback)
app.add_typer(jobs)
app.command()(commands.report)
app.command()(commands.replay)
app.command()(commands.ab)
app.command()(commands.inspect)
app.command(hidden=True)(commands.hook)
app.command(hidden=True)(commands.start_engine)
app.command(hidden=True)(commands.start_proxy)


@app.callback(invoke_without_command=True)
def tokenweir(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """A local proxy between OpenCode and model providers.

    Example: tokenweir serve
    """
    context.call_on_close(sys.stdout.flush)  # here Typer takes a closed pipe quietly; at exit, Python complains
    if version:
        print(installed_version("tokenweir"))
        raise typer.Exit


def main() -> None:
    # Modules and their classes are never garbage. Searching them, during imports and at exit, only takes time.
    gc.freeze()
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may have no accents
        cast(Any, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tokenweir")
    except TokenweirError as error:
        # A refusal that is also written for OpenCode already names its sender.
        sys.exit(f"tokenweir: {str(error).removeprefix('tokenweir: ')}")


if __name__ == "__main__":
    main()
