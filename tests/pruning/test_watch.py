"""Watch mode, and what is said of routes that are not pruned."""

import pytest

from tests.support.binding import Binding
from tests.support.facts import facts_of, routes
from tests.support.lab import open_lab, recall_path, stubbed
from tests.support.matrices import GEMINI_IN_FULL
from tests.support.requests import Step, Use, User, long_session, request, source
from tokenweir.config.settings import Prune
from tokenweir.profiles.need_model import shipped_need_model
from tokenweir.pruning.fit import Fitter

LONG = long_session(80)
PRICED = {"cost": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}, "quirks": {"cache": "marks"}}
WATCH = {"prune": {"mode": "watch"}}
BOUND = {"model": "bound", "cost": {"input": 1, "output": 1, "cache_read": 0.5}, "quirks": {"binds_history": True}}
PROFILES = {
    "plain": PRICED,
    "watched": PRICED | WATCH,
    "stubs": {"prune": {"fold": False}},
    "tight": PRICED | {"prune": {"mode": "watch", "tools": True}, "budgets": {"build": 5000}},
    "off": {"prune": {"mode": "off"}},
    "through": {"passthrough": True} | WATCH,
    "unpriced": {},
    "bound-pruned": BOUND,
    "bound-watched": BOUND | WATCH,
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab"), PROFILES) as opened:
        yield opened


def total(lab, session, column):
    attempts = lab.proxy.client.get(f"/status/sessions/{session}").json()["attempts"]
    return sum(attempt[column] for attempt in attempts)


@pytest.mark.parametrize("model", ["watched", "tight"])
@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
def test_the_provider_gets_the_clients_bytes(lab, model, dialect):
    response = lab.post(request(dialect, LONG, model=model), dialect)
    assert lab.provider.requests[-1].raw == response.request.content


def test_it_records_what_balanced_saves_and_no_real_saving(lab):
    lab.play(LONG, "plain", "messages", session="ses_real")
    before = lab.proxy.status()["savings"]
    lab.play(LONG, "watched", "messages", session="ses_watched")
    after = lab.proxy.status()["savings"]

    saved = total(lab, "ses_real", "cost_saved")
    not_sent = total(lab, "ses_real", "tokens_before") - total(lab, "ses_real", "tokens_after")
    assert saved > 0
    assert total(lab, "ses_real", "watched_requests") == 0
    assert after["watched"]["cost_saved"] - before["watched"]["cost_saved"] == pytest.approx(saved)
    assert total(lab, "ses_watched", "watched_tokens_not_sent") == not_sent
    for real in ("tokens_not_sent", "tokens_saved", "cost_saved", "tokens_removed_by_lever"):
        assert after["estimated"][real] == pytest.approx(before["estimated"][real])
    assert 'tokenweir_watched_tokens_saved{route="watched"}' in lab.proxy.client.get("/metrics").text
    assert "`balanced` would have left out about" in lab.proxy.cli("status").stdout


@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
def test_a_stub_from_a_pruned_stretch_is_still_recalled(lab, dialect):
    session = lab.new_session()
    pruned = lab.send(LONG, "stubs", dialect, session)
    first = min(stubbed(pruned))
    path = recall_path(pruned.results[first])
    recall = Step(calls=[Use("read", {"filePath": path}, f"File not found: {path}", failed=True)])
    watched = lab.send([*LONG, recall], "watched", dialect, session)
    assert not stubbed(watched)
    assert watched.results[-1] == watched.results[first]


@pytest.mark.parametrize("order", [("bound-pruned", "bound-watched"), ("bound-watched", "bound-pruned")])
def test_a_model_that_binds_its_thinking_survives_a_switch(lab, monkeypatch, order):
    provider = Binding()
    monkeypatch.setattr(lab.provider, "script", provider)
    session = lab.new_session()
    steps = [User("Go.")]
    for number, step in enumerate(long_session(60)[1:]):
        model = order[number >= 40]
        sent = lab.send(steps, model, "messages", session, thinking={"type": "adaptive"})
        steps.append(Step(step.text, provider.latest_thought, step.calls))
        if number % 12 == 11:
            steps += [User(f"Now task {number}.")]
    assert (b"[Pruned " in sent.raw) is (order[1] == "bound-pruned")
    assert len(provider.refusals) <= 1


@pytest.mark.parametrize("refused", [False, True])
def test_a_compaction_is_shortened_only_once_it_was_refused(refused):
    (route,) = routes(WATCH)
    transcript = "".join(f"[Assistant tool call]: read()\n[Tool result]: {source(n)}\n" for n in range(50))
    facts = facts_of(route, [User(transcript)], "compaction")
    assert bool(Fitter(facts, route, 10_000, Prune(), shipped_need_model()).fit(refused).edits) is refused


ALREADY_CUT = [
    User("Go."),
    Step(calls=[Use("read", {"filePath": "a.py"}, "[Pruned read output; read .tokenweir/recall/9b0e44d1]")]),
]


@pytest.mark.parametrize(
    ("model", "steps", "tools", "said"),
    [
        ("off", LONG[:3], True, "pruning is turned off"),
        ("watched", LONG[:3], True, "`prune.mode` is watch"),
        ("through", LONG[:3], True, "passthrough is on"),
        ("unpriced", ALREADY_CUT, True, "another pruner has cut"),
        ("unpriced", LONG[:3], False, "the client has no tool to recall with"),
    ],
)
def test_the_cause_is_logged_once_a_session_and_shown_in_the_status(lab, model, steps, tools, said):
    line = f"{model} is not pruned: {said}"
    before = lab.proxy.log().count(line)
    for session in [lab.new_session()] * 3 + [lab.new_session()]:
        lab.send(steps, model, session=session, tools=tools)
    shown = lab.proxy.cli("status").stdout.splitlines()
    assert lab.proxy.log().count(line) == before + 2
    assert any(model in each and said in each for each in shown if each.startswith("Not pruned"))


def test_a_call_that_is_only_relayed_is_explained_even_after_the_proxy_stops(tmp_path):
    with open_lab(tmp_path, {"native": {}}) as lab:
        for _ in range(2):
            lab.proxy.client.post("/lab/v1/models/native:streamGenerateContent", json={"contents": []})
        lab.proxy.stop()
        assert lab.proxy.log().count("that is only relayed") == 1
        assert "that is only relayed" in lab.proxy.cli("status").stdout


def test_a_free_cache_is_explained_until_the_config_changes(tmp_path):
    with open_lab(tmp_path, {"plain": {}}, prune={"cache_read": 0}) as lab:
        lab.send(LONG)
        assert [entry["kind"] for entry in lab.proxy.status()["unpruned"]] == ["free_cache"]
        lab.proxy.stop()
        lab.proxy.write_config(
            {
                "providers": {"lab": {"base_url": lab.provider.url}},
                "profiles": {"plain": {"provider": "lab", "model": "plain"}},
            }
        )
        assert "`prune.cache_read` is 0" not in lab.proxy.cli("status").stdout
