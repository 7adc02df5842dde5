"""What hedging buys against providers with a heavy tail: `python -m benchmarks.hedging`."""

import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import quantiles

from tests.support.fleets import answered_by, chain_of
from tests.support.provider import Say, ScriptedProvider
from tests.support.proxy import Proxy
from tests.support.requests import User, request

REQUESTS, WARM_UP, AT_ONCE = 600, 40, 8
BODY = request("chat", [User("hello")], model="a")


def heavy_tailed(seed):
    """Most answers take about 50 ms; 7% wait in a queue whose length follows a Pareto law."""
    rng = random.Random(seed)

    def script(received):
        queued = min(5, 0.3 * rng.paretovariate(1.5)) if rng.random() < 0.07 else 0
        return Say("ok", delay=0.05 * rng.lognormvariate(0, 0.25) + queued)

    return script


def run(hedge):
    with tempfile.TemporaryDirectory() as home, closing(ScriptedProvider()) as a, closing(ScriptedProvider()) as b:
        a.script, b.script = heavy_tailed(1), heavy_tailed(2)
        with Proxy(Path(home), chain_of(a, b, failover={"hedge": hedge})) as proxy, ThreadPoolExecutor(AT_ONCE) as pool:

            def timed(number):
                began = time.perf_counter()
                answered_by(proxy.post(BODY, session=f"ses_{number}"))
                return (time.perf_counter() - began) * 1000

            list(pool.map(timed, range(-WARM_UP, 0)))
            before = len(a.requests) + len(b.requests)
            cuts = quantiles(pool.map(timed, range(REQUESTS)), n=100)
            extra = (len(a.requests) + len(b.requests) - before) / REQUESTS - 1
    print(f"| {'hedge' if hedge else 'plain'} | {cuts[49]:.0f} | {cuts[94]:.0f} | {cuts[98]:.0f} | {extra:.1%} |")


if __name__ == "__main__":
    print("| | p50, ms | p95, ms | p99, ms | More requests |\n|---|---|---|---|---|")
    run(hedge=False)
    run(hedge=True)
