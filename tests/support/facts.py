"""Routes and request facts, made in process for the tests of pure decisions."""

import json
from pathlib import Path
from types import SimpleNamespace

from tests.support.fleets import chain_of
from tests.support.requests import Step, User, request
from tests.support.scratch import write_files
from tokenweir.config.loading import Sources
from tokenweir.opencode.requests.identity import Identity
from tokenweir.request.analyses import Analyses
from tokenweir.request.facts import RequestFacts
from tokenweir.request.session import SessionView
from tokenweir.snapshot.snapshot import load_snapshot
from tokenweir.store.records import SessionState

from .conversations import read_request

OPENING = (User("hello"),)
UNDER_WAY = (User("hello"), Step("Hi."), User("go on"))


def routes(*each):
    """Routes `a`, `b`, ..., each on a provider of its own and with these profile fields. Nothing is sent to them."""
    hosts = [SimpleNamespace(url="http://127.0.0.1:9/v1")] * len(each)
    write_files(Path.home(), {".config/tokenweir/tokenweir.yml": chain_of(*hosts, each=each)})
    registry = load_snapshot(Sources()).registry
    return [registry.with_hosts(name)[0] for name in "abcdefgh"[: len(each)]]


def facts_of(named, steps=OPENING, role="build", session=None, dialect="chat", previous=None, **fields):
    """A request from OpenCode. `session` holds fields of its stored state, and `previous` its last request's facts."""
    model = named.model if named else "auto"
    body = json.dumps(request(dialect, list(steps), model=model, **fields)).encode()
    analyses = Analyses(read_request(dialect, body, model=model), previous and previous.analyses)
    identity = Identity("ses_1", None, role, from_opencode=True, effort_filled_in=False)
    return RequestFacts(analyses, identity, SessionView(SessionState(**(session or {}))), named)
