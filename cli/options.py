"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="A settings file to use instead of your tokenweir.yml.")
]
Port = Annotated[int | None, typer.Option("--port", help="The proxy's port (8437 unless configured).")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HistoryFile = Annotated[
    Path | None, typer.Option("--db", help="An opencode.db or an exported session. OpenCode's own by default.")
]
