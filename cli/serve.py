"""`tokenweir serve`: runs the proxy."""

import sys
from types import ModuleType
from typing import cast

from ..config.loading import Sources


def run_proxy(sources: Sources, log_format: str, while_leased: bool) -> None:
    """Serves until a signal comes or, with `while_leased`, until the last `tokenweir run` has ended."""
    # httpx loads its own command line, with 3 MB of libraries, wherever it finds them installed.
    sys.modules.setdefault("pygments", cast(ModuleType, None))
    from ..core.log import start_logging
    from ..proxy import server
    from ..snapshot.snapshot import load_snapshot

    start_logging(log_format)
    server.serve(load_snapshot(sources), while_leased)
