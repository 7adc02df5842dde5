"""`prune.keep`: how it may be typed, what it covers, and what happens when it fills the window."""

import json

import pytest

from tests.support.facts import facts_of, routes
from tests.support.lab import TOO_LONG, open_lab
from tests.support.matrices import GEMINI_IN_FULL
from tests.support.planning import policy_of
from tests.support.requests import IMAGE, SYSTEM, Step, Use, User, long_session, read, request, source
from tests.support.work import busy_work, run, write
from tokenweir.config.loading import Sources
from tokenweir.config.settings import Prune
from tokenweir.core.errors import ConfigError
from tokenweir.dialects.parts import Kind, Part
from tokenweir.profiles.need_model import shipped_need_model
from tokenweir.pruning.basis import Basis, stored_form
from tokenweir.pruning.fit import Fitter
from tokenweir.pruning.keep import KeepList
from tokenweir.store.salvage import salvaged

WINDOW = 20_000
TEXT = source(900, 40)
LAST_LINE = TEXT.splitlines()[-1]


def covers(typed, tool, arguments):
    keep = KeepList(tuple(Prune.model_validate({"keep": typed}).keep)).in_folder("/home/me/lib/app")
    return keep.covers(Part(Kind.CALL, json.dumps(arguments), tool))


@pytest.mark.parametrize("path", ["/home/me/lib/app/docs/db/Init.sql", "docs/db/Init.sql", r"C:\app\docs\db\Init.sql"])
@pytest.mark.parametrize(
    "typed",
    [
        *("docs/**", "docs", "docs/", "./docs", "/docs/", "docs/*", " DOCS ", ".\\docs\\db\\", "docs/**/db/*.sql"),
        *("*.sql", "**/*.sql", "init.sql", "*.{md,sql}", "SPEC.md, *.sql", ["", "*.sql"], "Read"),
    ],
)
def test_a_pattern_covers_a_path_however_either_is_written(typed, path):
    assert covers(typed, "read", {"filePath": path})


@pytest.mark.parametrize(
    ("typed", "kept"),
    [("doc", False), ("*.sq", False), ("docs/a.sql", False), ("lib", False), ("/home/me/lib/app/docs", True)],
)
def test_only_whole_names_match_and_folders_above_the_project_need_a_full_path(typed, kept):
    assert covers(typed, "read", {"filePath": "/home/me/lib/app/docs/db/a.sql"}) is kept


@pytest.mark.parametrize(
    ("tool", "arguments", "kept"),
    [
        ("bash", {"command": "sed -n 1,9p docs/a.md | head"}, True),
        ("bash", {"command": "cat 'my docs/x' \"docs/a b.md\""}, True),
        ("bash", {"command": "cd docs && cat a.md"}, True),
        ("bash", {"command": "git show HEAD:docs/a.md"}, True),
        ("bash", {"command": "echo hello >>docs/a.md"}, True),
        ("shell", {"command": "cat a.md", "workdir": "docs"}, True),
        ("edit", {"path": "docs/a.md"}, True),
        ("apply_patch", {"patchText": "*** Update File: x.py\n*** Add File: docs/a.md\n+a"}, True),
        ("fs_read_many", {"paths": ["x.py", "docs/a.md"]}, True),
        ("GitHub_get_issue", {}, True),
        ("bash", {"command": "pytest docs"}, False),
        ("read", {"filePath": "docs/../src/a.py"}, False),
        ("write", {"filePath": "a.py", "content": "docs/a.md"}, False),
    ],
)
def test_any_tool_that_shows_or_writes_the_path_is_covered(tool, arguments, kept):
    assert covers(["docs/", "github_*"], tool, arguments) is kept


@pytest.mark.parametrize("typed", ["docs/,*.sql", '["docs/", "*.sql"]'])
def test_it_can_be_set_by_a_variable(monkeypatch, typed):
    monkeypatch.setenv("TOKENWEIR_PRUNE__KEEP", typed)
    assert Sources().load().prune.keep == ["docs/", "*.sql"]


@pytest.mark.parametrize(("typed", "said"), [("!docs", "cannot begin with `!`"), ("{a,b}" * 40, "more than 256")])
def test_a_pattern_that_cannot_be_honoured_is_refused(monkeypatch, typed, said):
    monkeypatch.setenv("TOKENWEIR_PRUNE__KEEP", typed)
    with pytest.raises(ConfigError, match=said):
        Sources().load()


@pytest.mark.parametrize("typed", ["*.sql", "[docs, **/a.sql]", "*"])
def test_a_star_that_yaml_takes_for_an_alias_is_explained(tmp_path, typed):
    (tmp_path / "a.yml").write_text(f"prune:\n  keep: {typed}\n")
    with pytest.raises(ConfigError, match=r"line 2: .*put quotes around"):
        Sources(tmp_path / "a.yml").load()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    small = {"limits": {"context": WINDOW}}
    profiles = {"plain": small, "keeping": small | {"prune": {"keep": "*.sql"}}}
    with open_lab(tmp_path_factory.mktemp("lab"), profiles, prune={"keep": ["notes/"]}) as opened:
        yield opened


@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
@pytest.mark.parametrize("use", [read("/p/a.sql", TEXT), run("cat a.sql", TEXT), write("/p/a.sql", TEXT)])
def test_kept_text_outlasts_every_cut(lab, dialect, use):
    steps = [User("Go."), Step(calls=[use]), *long_session(60)[1:]]
    assert LAST_LINE.encode() not in lab.send(steps, "plain", dialect).raw
    assert LAST_LINE.encode() in lab.send(steps, "keeping", dialect).raw


@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
def test_a_kept_image_stays_and_a_profile_adds_to_the_setting(lab, dialect):
    def sends_image(path):
        use = Use("read", {"filePath": path}, "Image read successfully", images=(IMAGE,))
        steps = [User("Go."), Step(calls=[use]), *long_session(60)[1:]]
        return IMAGE[-40:].encode() in lab.send(steps, "keeping", dialect).raw

    assert (sends_image("notes/a.png"), sends_image("other/a.png")) == (True, False)


def test_a_project_inside_a_folder_of_a_kept_name_is_still_pruned(lab):
    steps = [User("Go."), Step(calls=[read("/notes/p/a.py", TEXT)]), *long_session(60)[1:]]
    assert LAST_LINE.encode() not in lab.send(steps, system=f"{SYSTEM}\nWorking directory: /notes/p").raw


def test_kept_text_that_overflows_the_window_has_opencode_compact(lab):
    steps = [User("Go."), *(Step(calls=[read(f"{n}.sql", source(n))]) for n in range(50)), *busy_work(2)]
    assert lab.post(request("chat", steps, model="plain")).status_code == 200
    lab.provider.queue(TOO_LONG)
    assert lab.post(request("chat", steps, model="keeping")).json()["error"]["code"] == "context_length_exceeded"
    assert lab.provider.requests[-1].raw.count(b"[Pruned ") <= 2  # the two steps of other work


@pytest.mark.parametrize(("keep", "stays"), [("0.sql", True), ("other.sql", False), ("*.sql", False)])
def test_kept_text_is_the_last_to_leave_a_compaction_that_is_too_long(keep, stays):
    (route,) = routes({})
    calls = (f'[Assistant tool call]: read({{"filePath":"{n}.sql"}})\n[Tool result]: {source(n)}\n' for n in range(50))
    facts = facts_of(route, [User("".join(calls))], "compaction")
    fit = Fitter(facts, route, WINDOW, Prune(keep=[keep]), shipped_need_model()).fit()
    (transcript,) = fit.edits.values()
    assert fit.tokens_after <= WINDOW
    assert (source(0) in transcript.text) is stays


def test_a_stored_policy_keeps_the_list_but_not_the_projects_folder():
    basis = Basis("lab/m", policy_of(keep=KeepList(("docs/",)).in_folder("/home/me/secret")))
    _, encoded = stored_form(basis)
    assert "secret" not in encoded
    assert salvaged(Basis, json.loads(encoded)).policy.keep == basis.policy.keep
