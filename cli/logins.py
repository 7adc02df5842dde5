"""The question that `run` and `setup` ask, once, about a login that they find."""

import sys

import typer

from ..config.loading import Sources
from ..core.errors import TokenweirError
from ..opencode.install.logins import Answer, logins_to_offer, save_answer
from .output import printable

_OFFER = """\
OpenCode has a `{login}` login. Through tokenweir it gets pruning, guards, and your fallbacks at the plan's limit.
Its token passes through to the vendor and is never stored. This has not been tried against the real service,
and the vendor's terms neither allow nor forbid it by name: see docs/logins.md."""


def offer_logins(sources: Sources, yes: Answer) -> None:
    """Asks about each new login if there is a terminal. `yes` is the answer to record for a yes."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return
    for login in logins_to_offer(sources.load()):
        print(_OFFER.format(login=login))
        try:
            if typer.confirm("Send it through tokenweir?", default=False):
                save_answer(login, yes, sources)
                print(printable(_outcome(login, sources)))
            else:
                save_answer(login, "no", sources)
                print(f"You will not be asked again. To turn it on later, add `{login}` to `logins` in tokenweir.yml.")
        except TokenweirError as error:  # the command's own work can go on
            print(f"The login was not added: {printable(error)}")


def _outcome(login: str, sources: Sources) -> str:
    added = f"Added `{login}` to `logins` in {sources.file}"
    if login in sources.load().logins:
        return f"{added}."
    return f"{added}, but TOKENWEIR_LOGINS outranks the file."
