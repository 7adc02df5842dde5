import pytest

from tests.support.lab import is_stub, open_lab, recall_path
from tests.support.provider import Say
from tests.support.requests import DIALECTS, IMAGE, Step, Use, long_session, parse_reply, read, request, source

LONG = long_session(60)
ORIGINAL = LONG[1].calls[0].result
PROFILES = {"plain": {}, "off": {"prune": {"mode": "off"}}, "no-cache": {"quirks": {"cache": "none"}}}

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab"), PROFILES, prune={"fold": False}) as opened:
        yield opened


@pytest.fixture
def stub(lab, dialect):
    return lab.send(LONG, dialect=dialect).results[0]


def recall(path, key="filePath", **options):
    return Step(calls=[Use("read", {key: path} | options, f"File not found: {path}", failed=True)])


def test_every_stub_brings_back_its_own_result_word_for_word(lab, dialect):
    awkward = Use("bash", {"command": "make"}, f'\r\n日本語 😀 \u2028 "quoted" \\\n{source(100)}\n\n')
    steps = [LONG[0], Step(calls=[awkward]), *LONG[1:]]
    pairs = zip(lab.send(steps, dialect=dialect).results, steps[1:], strict=True)
    originals = {recall_path(text): step.calls[0].result for text, step in pairs if is_stub(text)}
    assert awkward.result in originals.values()

    sent = lab.send([*steps, Step(calls=[recall(path).calls[0] for path in originals])], dialect=dialect)

    assert sent.results[-len(originals) :] == list(originals.values())
    assert b"is_error" not in sent.raw


def test_the_path_may_be_absolute_and_in_either_versions_argument(lab, dialect, stub):
    path = recall_path(stub)
    windows = "C:\\project\\" + path.replace("/", "\\")
    for step in (recall(f"/project/{path}"), recall(f"./{path}", key="path"), recall(windows)):
        assert lab.send([*LONG, step], dialect=dialect).results[-1] == ORIGINAL


def test_offset_and_limit_count_lines_of_the_result(lab, dialect, stub):
    def recalled(**options):
        return lab.send([*LONG, recall(recall_path(stub), **options)], dialect=dialect).results[-1]

    lines = ORIGINAL.split("\n")
    assert recalled(offset=10, limit=3).split("\n") == [*lines[9:12], "", "(Lines 10-12 of 76 of the recalled output.)"]
    assert recalled(offset=70).startswith("\n".join(lines[69:]))
    assert recalled(limit=2).startswith("\n".join([*lines[:2], "", "(Lines 1-2 "]))
    assert "has 76 lines" in recalled(offset=500)
    for whole in ({"offset": 0, "limit": 2000}, {"offset": -3, "limit": -1}, {"offset": None, "limit": "all"}):
        assert recalled(**whole) == ORIGINAL


def test_a_recalled_result_is_stubbed_in_its_turn_and_recalled_again(lab, dialect, stub):
    steps = [*LONG, recall(recall_path(stub)), *long_session(120)[61:]]
    again = lab.send(steps, dialect=dialect).results[60]
    assert is_stub(again)
    assert lab.send([*steps, recall(recall_path(again))], dialect=dialect).results[-1] == ORIGINAL


def test_results_recalled_one_after_another_are_in_sight_together(lab, dialect):
    stubs = lab.send(LONG, "no-cache", dialect).results[:4]
    sent = lab.send([*LONG, *(recall(recall_path(stub)) for stub in stubs)], "no-cache", dialect)
    assert sent.results[-4:] == [step.calls[0].result for step in LONG[1:5]]


def test_recall_still_works_on_a_route_that_is_not_pruned(lab, dialect, stub):
    assert lab.send([*LONG, recall(recall_path(stub))], "off", dialect).results[-1] == ORIGINAL


def test_a_result_that_compaction_removed_is_said_to_be_gone(lab, dialect, stub):
    told = lab.send([LONG[0], recall(recall_path(stub))], dialect=dialect).results[-1]
    assert "no longer in the conversation" in told
    assert "do not rerun a command that changes anything" in told


@pytest.mark.parametrize(
    ("tool", "key", "words", "complaint"),
    [
        ("bash", "command", "tail -n 60 %s", "tail: cannot open '%s' for reading: No such file or directory"),
        ("bash", "command", "cat ./%s 2>/dev/null | head", "(no output)%.0s"),
        ("grep", "path", "%s", "No files found%.0s"),
    ],
)
def test_a_recall_with_another_tool_gets_the_original(lab, dialect, stub, tool, key, words, complaint):
    path = recall_path(stub)
    told = lab.send([*LONG, Step(calls=[Use(tool, {key: words % path}, complaint % path)])], dialect=dialect).results[
        -1
    ]
    assert told.endswith(ORIGINAL)
    assert "No such file" not in told


def test_what_else_a_recalling_command_printed_stays(lab, dialect, stub):
    both = Use("bash", {"command": f"git status; cat {recall_path(stub)}"}, "On branch main")
    assert lab.send([*LONG, Step(calls=[both])], dialect=dialect).results[-1].startswith("On branch main\n")


@pytest.mark.parametrize(
    "answer",
    [
        "The user rejected permission to use this specific tool call with the following feedback: Use the new file.",
        '{"error":{"type":"permission.rejected","message":"Use the new file."},"content":[]}',
        "File not found: /project/x\n\n<system-reminder>Use the new file.</system-reminder>",
    ],
)
def test_words_in_the_answer_to_a_recall_reach_the_model(lab, dialect, stub, answer):
    answered = Step(calls=[Use("read", {"filePath": recall_path(stub)}, answer, failed=True)])
    assert lab.send([*LONG, answered], dialect=dialect).results[-1].startswith(answer)


def test_an_image_is_recalled(lab, dialect):
    shot = Use("read", {"filePath": "/project/shot.png"}, "Image read successfully", images=(IMAGE,))
    steps = [LONG[0], Step(calls=[shot]), *LONG[1:]]
    session, pixels = lab.new_session(), IMAGE.partition(",")[2].encode()
    pruned = lab.send(steps, dialect=dialect, session=session).raw
    assert pixels not in pruned
    path = recall_path(pruned.decode().partition("[Pruned image")[2])
    assert lab.send([*steps, recall(path)], dialect=dialect, session=session).raw.count(pixels) == 1


def test_a_client_with_no_read_tool_is_told_to_repeat_the_call(lab, dialect):
    stub = lab.send(LONG, dialect=dialect, tools=False).results[0]
    assert "repeat the call" in stub
    assert ".tokenweir" not in stub


def test_a_client_with_only_a_shell_is_told_to_recall_with_it(lab, dialect):
    body = request(dialect, LONG, model="plain")
    tools = body["tools"][0].get("functionDeclarations", body["tools"])
    del tools[0]
    assert "; cat .tokenweir/recall/" in lab.relay(body, dialect).results[0]


@pytest.mark.parametrize("stream", [True, False])
def test_a_call_that_would_write_a_stub_does_not_run_and_the_model_is_told_to_recall(lab, dialect, stub, stream):
    honest = ("write", {"filePath": "doc.md", "content": "[Pruned read output; read .tokenweir/recall/00000000]"})
    write = ("write", {"filePath": "a.py", "content": f"import os\n{stub}\n"})
    edit = ("edit", {"filePath": "a.py", "oldString": "x", "newString": stub})
    lab.provider.queue(Say(calls=[write, honest, edit], chunk=7))

    response = lab.post(request(dialect, LONG, model="plain", stream=stream), dialect)

    calls = parse_reply(dialect, response).calls
    assert [name for name, _ in calls] == ["invalid", "write", "invalid"]
    assert calls[1] == honest
    refused = Step(calls=[Use(*calls[0], "No such tool.", failed=True)])
    assert f"First read {recall_path(stub)}" in lab.send([*LONG, refused], dialect=dialect).results[-1]


def test_a_real_file_is_not_mistaken_for_a_recall(lab, dialect):
    real = read("/project/.tokenweir/recall/notes.md", "Mine.")
    assert lab.send([*LONG, Step(calls=[real])], dialect=dialect).results[-1] == real.result
