"""`tokenweir reset`: clears cooldowns, and prints how many."""

from urllib.parse import urlencode

from ..client.running import ask_proxy
from ..config.loading import Sources
from ..core.counts import counted
from ..snapshot.stored_cooldowns import clear_stored_cooldowns


def clear_cooldowns(sources: Sources, profile: str | None) -> None:
    """Asks the running proxy to clear them. With no proxy, clears them in the database."""
    query = urlencode({"profile": profile or ""})
    answer = ask_proxy(sources.load(), f"/status/reset?{query}", "POST")
    cleared = answer["cleared"] if answer else clear_stored_cooldowns(sources, profile)
    if cleared:
        print(f"Cleared {counted(cleared, 'cooldown')}.")
    else:
        print("No cooldown to clear.")
