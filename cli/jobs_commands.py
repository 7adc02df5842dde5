"""The options and help of `tokenweir jobs`. Each command imports the module that does its work only when it runs."""

import typer

jobs = typer.Typer(
    name="jobs",
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Run prompts later, or on a schedule.\n\nExample: tokenweir jobs list",
)
