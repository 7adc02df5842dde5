"""The real engine for `benchmarks.jobs`, except that a run notes the time where it would call OpenCode."""

import time

from tokenweir.jobs import main
from tokenweir.jobs.schedules import firing
from tokenweir.jobs.turn import TurnResult
from tokenweir.store.jobs_folder import jobs_dir


async def note_start(*_):
    with (jobs_dir() / "starts").open("a") as starts:
        starts.write(f"{time.time()}\n")
    return TurnResult("done")


if __name__ == "__main__":
    firing.run_unattended = note_start
    main.main()
