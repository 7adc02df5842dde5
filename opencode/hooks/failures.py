"""Carries the hooks' failures from the plugin to `tokenweir run`, where there is no terminal to show a toast."""

import tempfile
from collections.abc import Callable, Generator
from contextlib import contextmanager


@contextmanager
def failures_told_to(say: Callable[[str], None], *, wanted: bool) -> Generator[dict[str, str]]:
    """Yields the variables for OpenCode, and afterwards says each failure that its plugin noted."""
    if not wanted:
        yield {}
        return
    with tempfile.NamedTemporaryFile("w+", encoding="utf-8", prefix="tokenweir-hooks-") as file:
        yield {"TOKENWEIR_HOOK_FAILURES": file.name}
        for failure in dict.fromkeys(file.read().splitlines()):
            say(failure)
