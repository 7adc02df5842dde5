"""What a proxy adds before the first word: `python -m benchmarks.overhead`. Linux only."""

import argparse
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.support.requests import User, request
from tests.support.scratch import clean_environment, free_port, refusing_server
from tests.support.waiting import eventually
from tests.support.wire import DIALECTS, PATHS, encode

from .conversations import growing
from .provider import LONG_REPLY, LONG_REPLY_EVENTS

SIZES = {"35 kB": 35_000, "400 kB": 400_000, "2 MB": 2_000_000}
REQUESTS = 30
ROOT = Path(__file__).parents[1]


class Server:
    def __init__(self, stack, env, *command):
        self.port, began = free_port(), time.perf_counter()
        arguments = [str(part).replace("PORT", str(self.port)) for part in command]
        self.process = subprocess.Popen(
            arguments, cwd=ROOT, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        stack.enter_context(self.process)
        stack.callback(self.process.kill)
        eventually(self._listens, patience=120)
        self.start_seconds = time.perf_counter() - began

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def arrivals(self, dialect, body, session):
        """Milliseconds from the request to each piece of the reply, from the first word on."""
        headers = {
            "content-type": "application/json",
            "authorization": "Bearer sk-bench",
            "x-opencode-session-id": session,
        }
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.connect()
            time.sleep(0.01)  # for the accept, and for the last request's bookkeeping
            began = time.perf_counter()
            connection.request("POST", f"/v1{PATHS[dialect]}", body, headers)
            response, received = connection.getresponse(), b""
            while b"ready" not in received:
                if not (piece := response.read1()):
                    sys.exit(f"a proxy answered {response.status}: {received[:300]!r}")
                received += piece
            times = [time.perf_counter()]
            while response.read1():
                times.append(time.perf_counter())
        return [(moment - began) * 1000 for moment in times]

    def longest_pause(self, dialect, body, session):
        """Milliseconds, in a stream that runs while `body` is served."""
        with ThreadPoolExecutor(1) as pool:
            stream = pool.submit(self.arrivals, dialect, long_reply_request(dialect), "long")
            time.sleep(0.2)
            self.arrivals(dialect, body, session)
        return max(later - earlier for earlier, later in pairwise(stream.result()))


def cpu_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def long_reply_request(dialect):
    return encode(request(dialect, [User(LONG_REPLY.decode())], tools=False))


def start_contestants(stack, env, home, upstream, litellm):
    """By row: the server, and the dialect that the client speaks to it."""

    def tokenweir(dialect):
        config = home / f"{dialect}.yml"
        profile = {"provider": "bench", "model": "m", "dialect": dialect, "limits": {"context": 10_000_000}}
        config.write_text(json.dumps({"providers": {"bench": {"base_url": upstream}}, "profiles": {"m": profile}}))
        return Server(
            stack, env, sys.executable, "-m", "tokenweir.cli.main", "serve", "--port", "PORT", "--config", config
        )

    rows = {"floor": (Server(stack, env, sys.executable, "-m", "benchmarks.floor", "PORT", upstream), "chat")}
    rows |= {f"tokenweir, {dialect}": (tokenweir(dialect), dialect) for dialect in DIALECTS}
    rows["tokenweir, chat to messages"] = (tokenweir("messages"), "chat")
    rows["tokenweir, chat to gemini"] = (tokenweir("gemini"), "chat")
    rows["tokenweir, responses to chat"] = (tokenweir("chat"), "responses")
    if litellm:
        config, model = home / "litellm.yml", {"model": "openai/m", "api_base": upstream, "api_key": "none"}
        settings = {"model_list": [{"model_name": "m", "litellm_params": model}]}
        config.write_text(json.dumps(settings | {"general_settings": {"master_key": "sk-bench"}}))
        command = (litellm, "--config", config, "--host", "127.0.0.1", "--port", "PORT")
        rows["LiteLLM"] = (Server(stack, env | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}, *command), "chat")
    return rows


def measure(direct, rows, sizes, seed):
    table = {name: {} for name in rows}
    for label, size in sizes.items():
        bodies = {dialect: growing(dialect, size, REQUESTS, seed) for dialect in DIALECTS}
        times = {name: [] for name in ("direct", *rows)}
        for number in range(REQUESTS):  # in turn, so that noise falls on all alike
            if number == 1:
                cpu_before = {name: cpu_seconds(server.process.pid) for name, (server, _) in rows.items()}
            for name, (server, dialect) in {"direct": (direct, "chat"), **rows}.items():
                times[name].append(server.arrivals(dialect, bodies[dialect][number], label)[0])
        for name, row in table.items():
            row[f"{label}, ms"] = median(times[name][1:]) - median(times["direct"])
            row[f"{label}, CPU ms"] = (
                (cpu_seconds(rows[name][0].process.pid) - cpu_before[name]) / (REQUESTS - 1) * 1000
            )
            if size >= SIZES["2 MB"]:
                row[f"first {label}, ms"] = times[name][0] - median(times["direct"])
    for name, (server, dialect) in rows.items():
        table[name] |= running_costs(server, dialect, seed)
    return table


def running_costs(server, dialect, seed):
    before = cpu_seconds(server.process.pid)
    for _ in range(3):
        server.arrivals(dialect, long_reply_request(dialect), "long")
    row = {
        "CPU per event, µs": (cpu_seconds(server.process.pid) - before) / (3 * LONG_REPLY_EVENTS) * 1e6,
        "memory, MB": megabytes(server.process.pid),
        "start, s": server.start_seconds,
    }
    [unseen] = growing(dialect, SIZES["2 MB"], 1, seed + 1)
    row["pause, ms"] = median(server.longest_pause(dialect, unseen, f"new{n}") for n in range(3))
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", metavar="PROGRAM", help="the `litellm` of an environment with litellm[proxy]")
    parser.add_argument("--large", action="store_true", help="add a 20 MB conversation")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = clean_environment(home, stack.enter_context(closing(refusing_server()))) | {"TOKENWEIR_OFFLINE": "1"}
        provider = Server(stack, env, sys.executable, "-m", "benchmarks.provider", "PORT")
        rows = start_contestants(stack, env, home, f"http://127.0.0.1:{provider.port}/v1", options.litellm)
        table = measure(provider, rows, SIZES | ({"20 MB": 20_000_000} if options.large else {}), options.seed)
    columns = list(table["floor"])
    print(f"| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in table.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' if value < 50 else f'{value:.0f}' for value in row.values())} |")


if __name__ == "__main__":
    main()
