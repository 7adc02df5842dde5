"""Generated coding sessions: a seeded mix of reads, searches, test runs and edits."""

import random

from tests.support.requests import SYSTEM, Step, Use, User, read, request
from tests.support.wire import encode

PREAMBLE = f"{SYSTEM} " + "Keep to the conventions of the project, and check your work. " * 480  # with tools, 30 kB
STEPS_PER_TURN = 100
NOUNS = ["order", "cart", "user", "price", "stock", "invoice", "token", "route", "batch", "report", "cache", "queue"]
VERBS = ["load", "save", "check", "build", "parse", "merge", "send", "find", "count", "close"]


def _code(rng, lines):
    def name():
        return f"{rng.choice(VERBS)}_{rng.choice(NOUNS)}_{rng.choice(NOUNS)}"

    return "\n".join(
        f"    {rng.choice(NOUNS)} = {name()}(self, limit={rng.randrange(99)})  # see above" for _ in range(lines)
    )


def _step(rng):
    path = f"/project/src/{rng.choice(NOUNS)}_{rng.choice(VERBS)}.py"
    [use] = rng.choices(
        [
            read(path, _code(rng, rng.randint(30, 400))),
            Use("grep", {"pattern": rng.choice(NOUNS)}, _code(rng, rng.randint(5, 80))),
            Use("bash", {"command": f"pytest -k {rng.choice(NOUNS)}"}, _code(rng, rng.randint(5, 150))),
            Use("edit", {"filePath": path, "oldString": _code(rng, 4), "newString": _code(rng, 6)}, "Edit applied."),
        ],
        weights=[4, 2, 2, 2],
    )
    return Step(reasoning=f"The {rng.choice(NOUNS)} logic may explain it. " * rng.randint(2, 12), calls=[use])


def growing(dialect, size, count, seed, model="m"):
    """`count` successive requests of one session, the first of about `size` bytes."""
    rng, steps, total = random.Random(seed), [User("Find out why the totals are wrong, and fix it.")], len(PREAMBLE)
    while total < size:
        if len(steps) % STEPS_PER_TURN == 0:
            steps += [Step("Done so far."), User("Now the next part.")]
        # Real tool output outgrows the smallest size at once, so that one is made of short exchanges.
        steps += [Step("Noted."), User(f"Point {len(steps)}.")] if size < 50_000 else [_step(rng)]
        total += 100 if size < 50_000 else len(encode(request("chat", steps[-1:], system="", tools=False)))
    bodies = []
    for _ in range(count):
        bodies.append(encode(request(dialect, steps, model=model, system=PREAMBLE)))
        steps += [Step("Noted."), User("Next.")] if size < 50_000 else [_step(rng)]
    return bodies
