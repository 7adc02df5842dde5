"""`tokenweir ask`: prints one answer as it arrives."""

import asyncio
import select
import sys

from ..config.files import decoded
from ..config.loading import Sources
from ..config.schema import Category
from ..core import limits
from ..core.errors import TokenweirError
from ..opencode.wiring.files import catalogue_file
from ..profiles.catalog_cache import adopt_if_newer
from ..profiles.registry import AUTO
from ..proxy.relay.ask import answer
from ..snapshot.snapshot import load_snapshot

PIPE_PATIENCE = 3  # seconds


def print_answer(
    sources: Sources, prompt: str | None, category: Category | None, model: str | None, use_stdin: bool | None
) -> None:
    """Prints the answer on stdout, and who gave it on stderr."""
    adopt_if_newer(catalogue_file())
    snapshot = load_snapshot(sources)
    text = _read_prompt(prompt, use_stdin)
    if not text.strip():
        raise TokenweirError('the prompt is empty; give it as an argument, or pipe it in: tokenweir ask "..."')
    automatic = f"{AUTO}/{category}" if category else AUTO
    answered_by = asyncio.run(answer(snapshot, model or automatic, text, _print_piece))
    print(flush=True)
    print(f"Answered by {answered_by}.", file=sys.stderr)


def _read_prompt(argument: str | None, use_stdin: bool | None) -> str:
    """The argument, followed by any piped text."""
    if argument is None or argument == "-":
        return "" if use_stdin is False else _read_stdin()
    if use_stdin is None:
        use_stdin = _is_text_coming()
    piped = _read_stdin() if use_stdin else ""
    if not piped.strip():
        return argument
    return f"{argument}\n\n{piped}"


def _is_text_coming() -> bool:
    """Editors and CI leave a pipe open and never write to it, so the wait for its first byte is limited."""
    if sys.stdin is None or sys.stdin.isatty():
        return False
    if sys.platform == "win32":  # where `select` takes no pipe
        return True
    ready, _, _ = select.select([sys.stdin], [], [], PIPE_PATIENCE)
    if not ready:
        print(
            f"tokenweir: nothing was piped in within {PIPE_PATIENCE:g} seconds, so only the argument is sent. "
            "Add --stdin to wait for a slow command, or --no-stdin not to wait at all.",
            file=sys.stderr,
        )
    return bool(ready)


def _read_stdin() -> str:
    if sys.stdin is None:
        return ""
    if sys.stdin.isatty():
        print("Type the prompt, then Ctrl-D on a new line.", file=sys.stderr)
    content = sys.stdin.buffer.read(limits.BODY_BYTES + 1)
    if len(content) > limits.BODY_BYTES:
        raise TokenweirError(f"the piped text is larger than {limits.BODY_BYTES >> 20} MB; pipe in a part of it")
    text = decoded(content, "the piped text", errors="replace")  # one stray byte should not keep a log from being read
    if "\ufffd" in text:
        print(
            "tokenweir: some of the piped text is not UTF-8, and is sent as \ufffd. Convert it first.", file=sys.stderr
        )
    return text


def _print_piece(piece: str) -> None:
    print(piece, end="", flush=True)
