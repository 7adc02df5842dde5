"""The lines in which `status` and `replay` tell what `cache.keep_warm` saves."""

from datetime import datetime

from ..core.counts import counted
from ..core.jsonio import Json
from ..core.money import dollars


def keep_warm_lines(figures: Json | None) -> list[str]:
    """For the `keep_warm` part of the status, which a proxy started before an upgrade lacks."""
    if not figures or not figures["since"]:
        return []
    since = f"Since {datetime.fromtimestamp(figures['since']).astimezone():%Y-%m-%d %H:%M}"
    lines: list[str] = []
    if figures["saved"]["pings"]:
        lines.append(f"{since}, cache.keep_warm has {outcome(figures['saved'])}.")
    if figures["would_save"]["pings"] and not figures["enabled"]:
        lines.append(f"{since}, cache.keep_warm (now off) would have {outcome(figures['would_save'])}.")
    return lines


def outcome(balance: Json) -> str:
    verb = "saved"
    if balance["net_usd"] < 0:
        verb = "lost"
    pings = f"{counted(balance['pings'], 'ping')} for {dollars(balance['pings_usd'])}"
    pauses = counted(balance["misses_avoided"], "pause")
    return f"{verb} about {dollars(abs(balance['net_usd']))} net: {pings}, and the cache kept through {pauses}"
