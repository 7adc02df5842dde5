"""A job's folder can go between the adding and the running."""

import asyncio

from tests.support.engine import bare_engine
from tokenweir.jobs.turn import Turn
from tokenweir.jobs.unattended.run import run_unattended


def test_a_turn_fails_and_names_the_missing_folder(tmp_path):
    folder = tmp_path / "gone"
    with bare_engine(tmp_path) as engine:
        result = asyncio.run(run_unattended(engine, folder, Turn(key="job", prompt="tidy")))

    assert (result.ending, result.session) == ("failed", None)
    assert str(folder) in result.reason
