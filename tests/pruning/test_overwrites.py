import pytest

from tests.support.lab import open_lab, recall_path
from tests.support.provider import Say
from tests.support.requests import Step, Use, long_session, parse_reply, read, request, source
from tests.support.wire import encode
from tokenweir.dialects.conversation import Conversation
from tokenweir.dialects.dialect import CHAT
from tokenweir.dialects.events import Call
from tokenweir.pruning.overwrites import unseen_overwrite

PATH = "/project/src/cart.py"
READ = Step(calls=[read(PATH, source(120))])
WRITTEN = Step(calls=[Use("write", {"filePath": PATH, "content": source(120)}, "Wrote file successfully.")])
EDITED = Step(calls=[Use("edit", {"filePath": PATH, "oldString": "a", "newString": "b"}, "Edit applied.")])
MISSING = Step(calls=[Use("read", {"filePath": PATH}, f"File not found: {PATH}", failed=True)])
ASK, *WORK = long_session(60)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    profiles = {"plain": {}, "stubs": {"prune": {"fold": False}}, "off": {"prune": {"mode": "off"}}}
    with open_lab(tmp_path_factory.mktemp("lab"), profiles) as opened:
        yield opened


def outcome(lab, steps, path=PATH, model="plain"):
    """The call that the client gets when the model writes the file."""
    lab.provider.queue(Say(calls=[("write", {"filePath": path, "content": "from memory"})]))
    [call] = parse_reply("chat", lab.post(request("chat", steps, model=model), "chat")).calls
    return call


@pytest.mark.parametrize(
    ("steps", "path"),
    [
        ([ASK, READ, *WORK], PATH),
        ([ASK, READ, *WORK], "./src/cart.py"),
        ([ASK, READ, *WORK, EDITED], PATH),
    ],
    ids=["read long ago", "relative path", "only an edit in sight"],
)
def test_a_file_that_is_out_of_sight_is_not_written_over(lab, steps, path):
    name, arguments = outcome(lab, steps, path)
    assert name == "invalid"
    assert "Read the file again" in arguments["error"]


@pytest.mark.parametrize(
    ("steps", "path"),
    [
        ([ASK, READ, *WORK, READ], PATH),
        ([ASK, READ, *WORK, MISSING], PATH),
        ([ASK, MISSING, *WORK], PATH),
        ([ASK, READ, *WORK], "/project/tests/cart.py"),
    ],
    ids=["read again", "deleted since", "never existed", "another file"],
)
def test_any_other_write_runs(lab, steps, path):
    assert outcome(lab, steps, path)[0] == "write"


@pytest.mark.parametrize("is_folded", [True, False])
def test_an_earlier_write_shows_the_file_until_it_is_folded(is_folded):
    parts = Conversation(CHAT, encode(request("chat", [ASK, WRITTEN]))).parts
    edits = {len(parts) - 2: None, len(parts) - 1: None} if is_folded else {}
    call = Call("call_2", "write", encode({"filePath": PATH, "content": "from memory"}).decode())
    assert bool(unseen_overwrite(call, parts, edits)) == is_folded


def test_a_write_runs_without_pruning(lab):
    assert outcome(lab, [ASK, READ, *WORK], model="off")[0] == "write"


def test_a_write_runs_after_a_recall(lab):
    steps = [ASK, READ, *WORK]
    assert outcome(lab, steps, model="stubs")[0] == "invalid"
    path = recall_path(lab.send(steps, model="stubs").results[0])
    recalled = Step(calls=[Use("read", {"filePath": path}, f"File not found: {path}", failed=True)])
    assert outcome(lab, [*steps, recalled], model="stubs")[0] == "write"
