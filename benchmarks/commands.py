"""Times every command that only prints, beside `--version`.

The commands take turns, so that a busy machine slows them alike. Each runs in a scratch home, on a free port.
"""

import argparse
import lzma
import os
import random
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from unittest.mock import patch

from tokenweir.client.running import is_running
from tokenweir.config.loading import Sources
from tokenweir.config.paths import config_dir, write_atomically
from tokenweir.core.durations import DAY
from tokenweir.opencode.wiring.files import catalogue_file
from tokenweir.store.records import AttemptRow
from tokenweir.store.store import open_store

PROGRAM = str(Path(sys.executable).with_name("tokenweir"))
COMMANDS = (
    "--version",
    "--help",
    "status",
    "models",
    "doctor",
    "profiles list",
    "profiles show glm-5.3-flash-free",
    "fallback list",
    "jobs list",
    "setup --print",
)
BATCH = 1000  # rows that are queued for the ledger before waiting for it


@dataclass
class Timing:
    """One command's runs, in milliseconds."""

    cpu: list[float] = field(default_factory=list[float])
    wall: list[float] = field(default_factory=list[float])

    def add_run(self, command: str) -> None:
        cpu_before = children_cpu()
        started = time.perf_counter()
        done = subprocess.run([PROGRAM, *command.split()], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        self.wall.append((time.perf_counter() - started) * 1000)
        self.cpu.append((children_cpu() - cpu_before) * 1000)
        if not done.stdout or "Traceback" in done.stderr:  # `doctor` prints its findings and exits with 1
            sys.exit(f"`tokenweir {command}` failed: {done.stderr}")


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def scratch_home() -> Generator[None]:
    """With no OpenCode on the path, so that its start is not counted."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, {"HOME": home, "PATH": home}, clear=True):
        write_atomically(config_dir() / "tokenweir.yml", f"port: {port}\noffline: true\n".encode())
        yield


@contextmanager
def running_proxy() -> Generator[None]:
    with subprocess.Popen([PROGRAM, "serve"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as proxy:
        try:
            while not is_running(Sources().load()):
                if proxy.poll() is not None:
                    sys.exit("the proxy did not start")
                time.sleep(0.1)
            yield
        finally:
            proxy.terminate()


def fill_ledger(attempts: int) -> None:
    """A month of work, in sessions of 50 requests, over 10 models and 20 projects."""
    chance = random.Random(0)
    start = time.time() - 30 * DAY
    with closing(open_store()) as store:
        for number in range(attempts):
            session = number // 50
            model = f"vendor/model-{session % 10}"
            tokens = chance.randrange(10_000, 150_000)
            row = AttemptRow(start + 30 * DAY * number / attempts, f"ses_{session}", None, "build", model, model)
            figures = {"tokens_before": tokens, "tokens_after": tokens // 2, "fresh": tokens // 2, "cost": tokens / 1e7}
            store.add_attempt(replace(row, project=f"/project-{session % 20}", first_output_ms=900, **figures))
            if number % BATCH == 0:
                store.read(lambda _: None).result()


def take_turns(commands: tuple[str, ...], rounds: int) -> dict[str, Timing]:
    timings = {command: Timing() for command in commands}
    for command in commands:
        Timing().add_run(command)  # the first run compiles, and takes up the catalogue
    for _ in range(rounds):
        for command, timing in timings.items():
            timing.add_run(command)
    return timings


def show(title: str, timings: dict[str, Timing]) -> None:
    base = timings["--version"]
    print(f"\n{title}\n\n| Command | CPU, ms | Wall, ms | CPU ratio | Wall ratio |\n|---|--:|--:|--:|--:|")
    for command, timing in timings.items():
        cpu = median(timing.cpu)
        wall = median(timing.wall)
        ratios = f"{cpu / median(base.cpu):.2f} | {wall / median(base.wall):.2f}"
        print(f"| `{command}` | {cpu:.0f} | {wall:.0f} | {ratios} |", flush=True)


def measure(title: str, rounds: int) -> None:
    show(title, take_turns(COMMANDS, rounds))
    with running_proxy():
        show(f"{title}, with a proxy", take_turns(("--version", "status"), rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--attempts", type=int, default=50_000, help="rows of the large ledger")
    parser.add_argument("--catalog", type=Path, help="the full models.dev catalogue, as .json or .json.xz")
    options = parser.parse_args()
    with scratch_home():
        measure("Empty home", options.rounds)
    with scratch_home():
        if options.catalog:
            content = options.catalog.read_bytes()
            if options.catalog.suffix == ".xz":
                content = lzma.decompress(content)
            write_atomically(catalogue_file(), content)
        fill_ledger(options.attempts)
        measure("Full home", options.rounds)


if __name__ == "__main__":
    main()
