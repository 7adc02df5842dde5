"""The jobs engine with 1,000 schedules: `python -m benchmarks.jobs`. Linux only."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from tests.support.engine import EngineProcess
from tests.support.proxy import COMMAND
from tests.support.scratch import clean_environment, refusing_server
from tests.support.waiting import eventually
from tokenweir.jobs.database import JOBS, open_database

from .conversations import growing
from .overhead import Server, cpu_seconds, megabytes

SCHEDULES = 1000
BURSTS = (1, 1, 1, 10, 100, 1000)  # how many fall due at one moment
IDLE_SECONDS = 5
REQUESTS = 100


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def add_schedules(engine, folder):
    order = {"prompt": "Run the tests, and fix what fails.", "directory": str(folder), "cron": "monthly", "zone": "UTC"}
    for number in range(SCHEDULES):
        engine.call("/schedules/add", order | {"name": f"job-{number}"})


def idle_share(engine):
    time.sleep(1)
    before = cpu_seconds(engine.process.pid)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(engine.process.pid) - before) / IDLE_SECONDS


def lateness(engine, count):
    """For each of `count` schedules that fall due together, the seconds until its run would call OpenCode."""
    ids = [job["id"] for job in engine.call("/jobs/list", {"kinds": ["schedule"], "limit": count})["jobs"]]
    starts = engine.folder / "starts"
    starts.write_text("")
    due = time.time() + 1
    database = open_database(engine.folder / "jobs.db")
    with database.begin() as connection:
        connection.execute(JOBS.update().where(JOBS.c.id.in_(ids)).values(due=due))
    database.dispose()
    eventually(lambda: starts.read_text().count("\n") == count, 300)
    time.sleep(2)  # for the runs to be recorded
    return [float(line) - due for line in starts.read_text().split()]


def start_proxy(stack, env, home, provider):
    config = home / "proxy.yml"
    upstream = {"base_url": f"http://127.0.0.1:{provider.port}/v1"}
    profile = {"provider": "bench", "model": "m", "limits": {"context": 10_000_000}}
    config.write_text(json.dumps({"providers": {"bench": upstream}, "profiles": {"m": profile}}))
    return Server(stack, env, *COMMAND, "serve", "--port", "PORT", "--config", config)


def added_latency(provider, proxies):
    """Each proxy's median in milliseconds, less the provider's own. They take turns, so noise falls on all alike."""
    times = {server: [] for server in (provider, *proxies)}
    for body in growing("chat", 35_000, REQUESTS, 1):
        for server, taken in times.items():
            taken.append(server.arrivals("chat", body, "session")[0])
    return [median(times[proxy]) - median(times[provider]) for proxy in proxies]


def report_overhead(stack, homes, environments):
    provider = Server(stack, environments[0], sys.executable, "-m", "benchmarks.provider", "PORT")
    proxies = [start_proxy(stack, env, home, provider) for home, env in zip(homes, environments, strict=True)]
    with_jobs, without = added_latency(provider, proxies)
    print(f"the proxy adds {with_jobs:.2f} ms with the schedules, and {without:.2f} ms with no jobs")


def main():
    with ExitStack() as stack:
        refuser = stack.enter_context(closing(refusing_server()))
        homes = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in ("with jobs", "without")]
        environments = [clean_environment(home, refuser) | {"TOKENWEIR_OFFLINE": "1"} for home in homes]
        engine = stack.enter_context(EngineProcess(environments[0], "benchmarks.jobs_engine"))
        print(f"start, empty: {timed(engine.start):.1f} s")
        print(f"adding {SCHEDULES}: {timed(lambda: add_schedules(engine, homes[0])):.1f} s")
        print(f"idle: {idle_share(engine):.1%} of a core, {megabytes(engine.process.pid):.0f} MB")
        engine.kill()
        print(f"start after kill -9: {timed(engine.start):.1f} s")
        listing = timed(lambda: subprocess.check_output([*COMMAND, "jobs", "list"], env=engine.env))
        print(f"jobs list: {listing:.1f} s")
        with ExitStack() as servers:
            report_overhead(servers, homes, environments)
        for count in BURSTS:
            late = lateness(engine, count)
            print(f"{count} due: first {min(late):.2f} s late, median {median(late):.2f} s, last {max(late):.2f} s")
        print(f"load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
