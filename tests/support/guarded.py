"""Labs with settings of their own, and the histories that set a guard off."""

import contextlib

from .fleets import chain_of
from .lab import Lab
from .provider import ScriptedProvider
from .proxy import Proxy
from .requests import Step, Use, User

ASK = User("Make the tests pass.")


@contextlib.contextmanager
def lab_with(home, each=({},), **settings):
    """Profiles `a`, `b`, ... with the fields in `each`. One provider serves them all, and Zen."""
    with contextlib.closing(ScriptedProvider()) as provider:
        config = chain_of(*[provider] * len(each), each=each, **settings)
        with Proxy(home, config, zen_url=provider.url) as proxy:
            yield Lab(proxy, provider)


def ran(command, result="the same", **fields):
    return Step(calls=[Use("bash", {"command": command}, result, **fields)])


def looping(times):
    return [ASK, *[ran("cat notes.txt")] * times]


def working(steps):
    return [ASK, *(ran(f"cat part_{number}.txt") for number in range(steps))]
