"""The wheel holds the whole product under one name, and serves with no checkout in sight."""

import configparser
import os
import shutil
import subprocess
import sys
import sysconfig
import time
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support.scratch import free_port

ROOT = Path(__file__).parents[1]
LEFTOVERS = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info")
NOT_SHIPPED = {"benchmarks", "build", "dist", "docs", "tests", "venv"}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy of the sources, since a build writes into its tree and reuses what an earlier one left there."""

    def ignore(folder, names):
        return LEFTOVERS(folder, names) | (NOT_SHIPPED if Path(folder) == ROOT else set())

    return shutil.copytree(ROOT, tmp_path_factory.mktemp("sources") / "tree", ignore=ignore)


@pytest.fixture(scope="module")
def unpacked(tree, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("wheel")
    sources = shutil.copytree(tree, scratch / "sources")
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", scratch, sources]
    built = subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    (wheel,) = scratch.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(scratch / "unpacked")
    return scratch / "unpacked"


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_wheel_holds_every_source_folder_and_data_file(tree, unpacked):
    expected = {path for path in files_under(tree) if len(path.parts) > 1} | {Path("retention.yml")}
    assert sorted(expected - files_under(unpacked / "tokenweir")) == []


def test_wheel_installs_one_top_level_name(unpacked):
    assert [path.name for path in unpacked.iterdir() if path.suffix != ".dist-info"] == ["tokenweir"]


def entry_point(unpacked):
    (path,) = unpacked.glob("*.dist-info/entry_points.txt")
    points = configparser.ConfigParser()
    points.read(path)
    module, function = points["console_scripts"]["tokenweir"].split(":")
    return f"from {module} import {function}; {function}()"


def wait_until_listening(server, client, log):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return client.get("/healthz")
        except httpx.TransportError:
            time.sleep(0.1)
    pytest.fail(f"The server did not start:\n{log.read_text()}")


def test_wheel_serves_outside_the_checkout(unpacked, tmp_path):
    port = free_port()
    log = tmp_path / "server.log"
    libraries = [str(unpacked), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    env = {"HOME": str(tmp_path), "TOKENWEIR_OFFLINE": "1", "PYTHONPATH": os.pathsep.join(libraries)}
    # -S skips the editable install's import hook, which would fill any gap in the wheel from the checkout.
    command = [sys.executable, "-S", "-B", "-c", entry_point(unpacked), "serve", "--port", str(port)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=tmp_path, env=env, stdout=output, stderr=output) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client,
    ):
        try:
            health = wait_until_listening(server, client, log)
            models = client.get("/v1/models")
        finally:
            server.kill()
    assert health.status_code == 200
    assert {"auto", "glm-5.3-flash-free"} <= {model["id"] for model in models.json()["data"]}
