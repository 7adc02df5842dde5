"""Failing over before the first output, ending honestly after it, and who may be asked with which key."""

import contextlib
import itertools
import json
import re
import socket
import sqlite3
import time
from types import SimpleNamespace

import pytest

from tests.support import wire
from tests.support.asking import HELLO
from tests.support.faults import FREE, Fleets, lasting_faults, passing_faults, stream_of
from tests.support.fleets import answered_by, chain_of, models_asked, route_in
from tests.support.guarded import lab_with
from tests.support.lab import TOO_LONG
from tests.support.matrices import GEMINI_IN_FULL
from tests.support.provider import Fail, Hang, Raw, Say, ScriptedProvider, quota
from tests.support.proxy import PATIENCE, Proxy
from tests.support.replies import events_of
from tests.support.requests import DIALECTS, IMAGE, Step, User, parse_reply, request, source
from tests.support.scratch import write_files
from tokenweir.proxy.relay.reply import KEEP_ALIVE_EVERY

UNDER_WAY = [*HELLO, Step("Hello."), User("Go on.")]
OPENCODE = {"user-agent": "opencode/1.19.5", "x-opencode-session": "ses_1"}
OPENCODES_RETRIES = 85  # seconds, from the first to the last
REFUSAL = b'{"error": {"message": "tools[0] is malformed",  "type": "invalid_request_error"}, "trace": 7}'


def ask(proxy, model="a", dialect="chat", steps=HELLO, session=None, provider=None, headers=None, **fields):
    body = request(dialect, steps, model=model, **fields)
    return proxy.post(body, dialect, provider, f"ses_{session or model}", headers)


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def message_of(response):
    return response.json()["error"]["message"]


@pytest.fixture
def spare(make_provider):
    return make_provider()


@pytest.fixture
def fleets(spare):
    fleets = Fleets()
    fleets.add("spare", spare)
    return fleets


LATE_FAULTS = ["cut", "end", "error", "stall"]
FAULTS = [*passing_faults("chat"), *lasting_faults("chat")]


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """A proxy with a route for each case, which always fails as its name says and falls back to `spare`."""
    with contextlib.closing(ScriptedProvider()) as provider, contextlib.closing(ScriptedProvider()) as spare:
        fleets = Fleets()
        fleets.add("spare", spare)
        replies = {}
        for dialect, stream in itertools.product(DIALECTS, ("streamed", "whole")):
            for fault, reply in (passing_faults(dialect) | lasting_faults(dialect)).items():
                name = fleets.add(f"{fault}-{dialect}-{stream}", provider, fallback=["spare"])
                replies[name] = reply
        for then, dialect, served_in in itertools.product(LATE_FAULTS, DIALECTS, DIALECTS):
            name = f"late-{then}-{dialect}-{served_in}"
            # On a local route the limit starts with the output, which is one piece, so a busy machine cannot miss it.
            host = {"dialect": served_in, "timeouts": {"stall": 0.2} if then == "stall" else {}}
            fleets.add(name, provider, host, fallback=["spare"], retention="local")
            replies[name] = Say("Half an answer", then=then, gap=0.005, chunk=100)
        provider.script = lambda received: replies[received.model]
        with Proxy(tmp_path_factory.mktemp("faulty"), fleets.config) as proxy:
            yield SimpleNamespace(proxy=proxy, provider=provider, spare=spare)


@pytest.mark.parametrize("stream", ["streamed", "whole"])
@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_before_the_first_output_reaches_the_client(faulty, fault, dialect, stream):
    proxy = faulty.proxy
    name = f"{fault}-{dialect}-{stream}"
    for session in ("first", "second"):
        response = ask(proxy, name, dialect, session=name + session, stream=stream == "streamed")
        reply = parse_reply(dialect, response)
        assert (answered_by(response), reply.text, reply.finished, reply.error) == ("spare", "ok", True, None)
    assert models_asked(faulty.provider).count(name) == 1


@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
@pytest.mark.parametrize(
    ("fault", "kind"), [("no-credit-event", "no_credit"), ("withdrawn", "withdrawn"), ("listed-429", "rate_limit")]
)
def test_the_status_names_the_kind_of_a_fault(faulty, fault, kind, dialect):
    proxy = faulty.proxy
    name = f"{fault}-{dialect}-streamed"
    ask(proxy, name, dialect)
    assert route_in(proxy.status(), name)["failure"] == kind


@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
@pytest.mark.parametrize(("status", "steps"), [(400, HELLO), (422, UNDER_WAY)], ids=["opening", "under way"])
def test_a_bad_request_is_relayed_as_it_came_and_harms_no_route(start_proxy, provider, spare, dialect, status, steps):
    proxy = start_proxy(chain_of(provider, spare))
    provider.queue(Fail(status, REFUSAL, {"x-request-id": "r1"}))
    response = ask(proxy, "a", dialect, steps)
    assert (response.status_code, response.content, response.headers["x-request-id"]) == (status, REFUSAL, "r1")
    assert route_in(proxy.status(), "a")["healthy"]
    assert spare.requests == []


def test_a_fallback_that_refuses_the_request_does_not_hide_the_next_one(start_proxy, provider, make_provider):
    picky, third, fourth = make_provider(), make_provider(), make_provider()
    proxy = start_proxy(chain_of(provider, picky, third, fourth))
    provider.queue(quota())
    picky.script = lambda received: Fail(400, REFUSAL)
    assert answered_by(ask(proxy, steps=UNDER_WAY, session="old")) == "c"
    assert answered_by(ask(proxy, session="new")) == "c"
    third.script = picky.script
    assert ask(proxy, session="wrong").content == REFUSAL
    assert fourth.requests == []


def test_one_clients_bad_key_costs_other_clients_nothing(start_proxy, provider, spare):
    proxy = start_proxy(chain_of(provider, spare))
    provider.script = lambda r: Say("ok") if r.headers["authorization"] == "Bearer good" else Fail(401, "Wrong key")
    assert answered_by(ask(proxy, session="bad", headers=bearer("bad"))) == "b"
    assert answered_by(ask(proxy, session="good", headers=bearer("good"))) == "a"
    assert "authorization" not in spare.requests[0].headers


def test_one_clients_bad_key_leaves_the_success_rate_that_ranks_the_route(start_proxy, provider, spare):
    proxy = start_proxy(chain_of(provider, spare))
    provider.queue(Fail(401, "Wrong key"))
    ask(proxy, session="bad", headers=bearer("bad"))
    ask(proxy, session="good", headers=bearer("good"))
    assert route_in(proxy.status(), "a")["success_rate"] == 1


def test_one_clients_abort_costs_other_clients_nothing(start_proxy, provider, spare):
    proxy = start_proxy(chain_of(provider, spare))
    provider.queue(Say("Partly", then="stall"))
    with proxy.client.stream("POST", "/v1/chat/completions", json=request("chat", HELLO, model="a")) as response:
        next(response.iter_raw())
    assert provider.requests[-1].disconnected.wait(PATIENCE)
    assert answered_by(ask(proxy, session="later")) == "a"
    assert route_in(proxy.status(), "a")["success_rate"] == 1


@pytest.fixture(scope="module")
def only_route(tmp_path_factory):
    """Shared, so that the route must also get over one fault after another."""
    with lab_with(tmp_path_factory.mktemp("only-route")) as lab:
        yield lab


@pytest.mark.parametrize("name", passing_faults("chat"))
def test_a_passing_fault_does_not_lock_out_a_route_with_no_alternative(only_route, name):
    only_route.provider.queue(passing_faults("chat")[name])
    assert ask(only_route.proxy).status_code in (429, 502, 503)
    assert answered_by(ask(only_route.proxy)) == "a"


@pytest.mark.parametrize("name", ["client-refused", "bad-key", "no-credit", "withdrawn"])
def test_a_lasting_fault_does_not_lock_out_a_route_with_no_alternative(only_route, name):
    fault = lasting_faults("chat")[name]
    only_route.provider.queue(fault)
    response = ask(only_route.proxy)
    assert (response.status_code, response.json()) == (fault.status, fault.body)
    assert answered_by(ask(only_route.proxy)) == "a"


def test_a_streamed_lack_of_credit_on_the_only_route_reaches_the_client_as_it_came(start_proxy, provider):
    proxy = start_proxy(chain_of(provider))
    nested = {"type": "insufficient_quota", "code": "insufficient_quota", "message": "Check your plan."}
    provider.queue(Raw([*stream_of("responses").opening, wire.named_event("error", error=nested)]))
    response = ask(proxy, dialect="responses")
    assert (response.status_code, response.json()["error"]) == (400, nested)


SLOW = Say("ok", delay=0.5)


@pytest.fixture
def impatient(fleets):
    """Fleets in which every time limit is 0.2 s, except on `spare`."""
    fleets.config["timeouts"] = {"connect": 0.2, "first_output": 0.2, "stall": 0.2}
    fleets.config["providers"]["spare"]["timeouts"] = {"connect": 600, "first_output": 600, "stall": 600}
    return fleets


def test_the_limit_on_connecting_can_be_changed(start_proxy, provider, impatient):
    with socket.create_server(("127.0.0.1", 0)) as mute:  # never completes a TLS handshake
        impatient.add("a", provider, {"base_url": f"https://127.0.0.1:{mute.getsockname()[1]}/v1"}, fallback=["spare"])
        proxy = start_proxy(impatient.config)
        assert answered_by(ask(proxy)) == "spare"
    assert route_in(proxy.status(), "a")["failure"] == "network"


@pytest.mark.parametrize(
    ("limits", "profile", "reply"),
    [
        pytest.param({"first_output": 600}, {"cost": FREE}, Hang(), id="no headers"),
        pytest.param({"first_output": 600}, {"cost": FREE}, Say(then="stall"), id="silent"),
        pytest.param({"stall": 600}, {"cost": FREE}, Say(then="stall"), id="no output"),
        pytest.param({"first_output": 0.2}, {"retention": "local"}, Hang(), id="local, with a limit of its own"),
    ],
)
def test_each_limit_on_waiting_can_be_changed(start_proxy, provider, impatient, limits, profile, reply):
    impatient.add("a", provider, {"timeouts": {"connect": 600} | limits}, fallback=["spare"], **profile)
    provider.script = lambda received: reply
    proxy = start_proxy(impatient.config)
    assert answered_by(ask(proxy)) == "spare"
    assert route_in(proxy.status(), "a")["failure"] == "stall"
    assert provider.requests[-1].disconnected.wait(PATIENCE)


@pytest.mark.parametrize(
    ("profile", "stream"), [({"cost": FREE}, False), ({"retention": "local"}, True)], ids=["whole reply", "local"]
)
def test_some_calls_have_no_limit_on_waiting(start_proxy, provider, impatient, profile, stream):
    impatient.add("a", provider, {"timeouts": {"connect": 600}}, fallback=["spare"], **profile)
    provider.script = lambda received: SLOW
    proxy = start_proxy(impatient.config)
    assert answered_by(ask(proxy, stream=stream)) == "a"
    assert route_in(proxy.status(), "a")["failure"] is None


def test_time_limits_can_be_turned_off(start_proxy, provider):
    limits = ("connect", "first_output", "stall")
    route = {"host": {"timeouts": dict.fromkeys(limits, "off")}, "cost": FREE}
    proxy = start_proxy(chain_of(provider, each=[route], timeouts=dict.fromkeys(limits, 0.05)))
    provider.queue(Say("ok", delay=0.2, gap=0.1))
    assert parse_reply("chat", ask(proxy)).finished


@pytest.mark.parametrize("served_in", GEMINI_IN_FULL)
@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
@pytest.mark.parametrize("then", LATE_FAULTS)
def test_a_fault_after_output_ends_in_an_error_and_the_retry_goes_on(faulty, then, dialect, served_in):
    name = f"late-{then}-{dialect}-{served_in}"
    spare_asked = len(faulty.spare.requests)
    response = ask(faulty.proxy, name, dialect)
    reply = parse_reply(dialect, response)
    assert (answered_by(response), reply.text, reply.finished) == (name, "Half an answer", False)
    assert reply.error.startswith("Service unavailable")
    assert (wire.ERROR_MESSAGE in reply.error) == (then == "error")
    assert b"[DONE]" not in response.content
    assert len(faulty.spare.requests) == spare_asked
    status = faulty.proxy.status()
    assert route_in(status, name)["until"] - status["time"] > OPENCODES_RETRIES
    assert answered_by(ask(faulty.proxy, name, dialect)) == "spare"


def test_split_characters_usage_and_nested_errors_arrive_as_they_were_sent(start_proxy, provider):
    proxy = start_proxy(chain_of(provider, each=[{"host": {"dialect": "responses"}}]))
    stream = stream_of("responses", "naïve 日本語 🙂")
    whole = b"".join([*stream.opening, *stream.output, *stream.ending])
    provider.script = lambda received: Raw([whole[at : at + 1] for at in range(len(whole))])
    assert ask(proxy, dialect="responses").content == whole
    translated = ask(proxy)
    assert parse_reply("chat", translated).text == "naïve 日本語 🙂"
    assert [event["usage"]["prompt_tokens"] for event in events_of(translated.content) if event.get("usage")] == [9]
    nested = {"type": "server_error", "code": "E17", "message": "The shard is gone."}
    provider.queue(Raw([*stream.opening, *stream.output, wire.named_event("error", error=nested)]))
    last = list(events_of(ask(proxy, dialect="responses").content))[-1]
    assert "The shard is gone." in last["error"]["message"]
    assert last["upstream"]["error"] == nested


def test_a_route_that_cannot_take_the_request_is_skipped_and_the_reason_kept(start_proxy, provider, spare, fleets):
    unfit = {
        "no-tools": ({"supports": {"tool_call": False}}, "it cannot call tools"),
        "no-images": ({"supports": {"attachment": False}}, "it cannot read images"),
        "capped": ({"limits": {"tokens_per_minute": 500}}, "per-minute token cap"),
        "small": ({"limits": {"context": 500}}, "too long for its window"),
    }
    for name, (profile, _) in unfit.items():
        fleets.add(name, provider, **profile)
    fleets.add("learned", provider)
    fleets.add("a", provider, fallback=[*unfit, "learned", "spare"])
    proxy = start_proxy(fleets.config)
    too_large = {"message": "on tokens per minute (TPM): Limit 800, Requested 38000", "code": "rate_limit_exceeded"}
    provider.queue(quota(), Fail(413, {"error": too_large}))
    steps = [User(source(1), images=[IMAGE])]
    for session in ("first", "second"):
        assert answered_by(ask(proxy, steps=steps, session=session)) == "spare"
    assert models_asked(provider) == ["a", "learned"]
    for name, (_, reason) in unfit.items():
        assert route_in(proxy.status(), name)["healthy"]
        assert re.search(f"{name}.*{reason}", proxy.log()), name
    assert answered_by(ask(proxy, session="plain", tools=False)) == "no-tools"
    # OpenCode would take a 413 for an overflow, and compact in vain.
    provider.queue(Fail(413, {"error": too_large}))
    response = ask(proxy, "learned", steps=steps)
    assert response.status_code == 400
    assert "per-minute token cap" in message_of(response)


def test_ollama_gets_no_prompt_longer_than_the_window_it_loaded(start_proxy, provider, spare, fleets):
    for name in ("roomy", "tight", "alone", "unpulled"):
        fallback = ["spare"] if name == "tight" else []
        fleets.add(name, provider, {"like": "ollama"}, limits={"context": 131072}, fallback=fallback)
    windows = {"roomy:latest": 32768, "tight": 2048, "alone": 2048}
    provider.pages["/api/ps"] = {"models": [{"name": name, "context_length": n} for name, n in windows.items()]}
    proxy = start_proxy(fleets.config)
    long = [User(source(1, lines=200))]
    assert answered_by(ask(proxy, "roomy", steps=long)) == "roomy"
    assert answered_by(ask(proxy, "tight", steps=long)) == "spare"
    assert ask(proxy, "alone", steps=long).json()["error"]["code"] == "context_length_exceeded"
    assert "OLLAMA_CONTEXT_LENGTH" in message_of(ask(proxy, "alone", system=source(2, lines=200)))
    assert answered_by(ask(proxy, "alone")) == "alone"
    assert "not pulled" in message_of(ask(proxy, "unpulled", steps=long))
    loaded = [received.body["model"] for received in provider.requests if received.path == "/api/generate"]
    assert loaded == ["roomy", "tight", "alone", "unpulled"]
    assert models_asked(provider) == ["roomy", "alone"]


def test_a_hop_uses_the_usual_variable_or_a_stored_api_key_and_never_an_oauth_token(start_proxy, provider, spare):
    hops = ("anthropic", "openai", "groq", "deepseek", "mistral")
    config = chain_of(provider, each=[{"fallback": [f"on-{name}" for name in hops]}])
    for name in hops:
        config["providers"][name] = {"base_url": spare.url}
        config["profiles"][f"on-{name}"] = {"provider": name, "model": name, "retention": "zero-retention"}
    proxy = start_proxy(config, env={"GROQ_API_KEY": "from-variable"})
    folder, oauth = proxy.home / ".local/share/opencode", {"type": "oauth", "access": "token", "key": "token"}
    stored = {"type": "api", "key": "from-file"}
    write_files(folder, {"auth.json": {"anthropic": oauth, "groq": stored, "deepseek": stored}})
    with contextlib.closing(sqlite3.connect(folder / "opencode.db")) as database, database:
        database.execute("CREATE TABLE credential (integration_id, value, time_updated)")
        for name, login in {"openai": oauth, "mistral": {"type": "key", "key": "from-database"}}.items():
            database.execute("INSERT INTO credential VALUES (?, ?, 1)", (name, json.dumps(login)))
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    proxy.restart()
    provider.script = spare.script = lambda received: quota()
    message = message_of(ask(proxy, headers=bearer("the-clients")))
    assert {received.model: received.headers["authorization"] for received in spare.requests} == {
        "groq": "Bearer from-variable",
        "deepseek": "Bearer from-file",
        "mistral": "Bearer from-database",
    }
    assert "on-anthropic: no key: set ANTHROPIC_API_KEY" in message
    assert "on-openai: no key: set OPENAI_API_KEY" in message
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("minimum", "told"),
    [("zero-retention", {"data_collection": "deny", "zdr": True}), ("retained", {"data_collection": "deny"})],
)
def test_openrouter_is_told_to_enforce_the_floor_on_a_hop(start_proxy, provider, spare, minimum, told):
    config = chain_of(provider, each=[{"fallback": ["openrouter/lab/model"]}], privacy={"minimum": minimum})
    config["providers"]["openrouter"] = {"base_url": spare.url}
    proxy = start_proxy(config, env={"OPENROUTER_API_KEY": "k"})
    provider.queue(quota())
    body = request("chat", HELLO, model="a") | {"provider": {"data_collection": "allow"}}
    assert answered_by(proxy.post(body)) == "openrouter/lab/model"
    assert spare.requests[0].body["provider"] == told


def test_roles_go_to_their_tiers_and_a_model_tries_its_hosts_in_order(start_proxy, make_provider):
    nas, laptop, studio = make_provider(), make_provider(), make_provider()
    hosts = ["laptop", {"provider": "lmstudio", "model": "vendor/30b"}]
    config = {
        "default_provider": "nas",
        "providers": {
            name: {"base_url": p.url} for name, p in {"nas": nas, "laptop": laptop, "lmstudio": studio}.items()
        },
        "profiles": {
            size: {"provider": "nas", "model": size, "retention": "local", "hosts": hosts if size == "30b" else []}
            for size in ("3b", "7b", "30b")
        },
        "tiers": {"small": "3b"},
        "roles": {"title": "small", "review": "7b"},
    }
    proxy = start_proxy(config)
    for role, expected in {"title": "3b", "review": "7b", "build": "30b"}.items():
        assert answered_by(ask(proxy, "30b", headers={"x-tokenweir-role": role})) == expected
    nas.close()
    assert answered_by(ask(proxy, "30b")) == "30b@laptop"
    laptop.close()
    assert answered_by(ask(proxy, "30b")) == "30b@lmstudio"
    assert answered_by(ask(proxy, "30b", headers={"x-tokenweir-role": "title"})) == "30b@lmstudio"
    assert models_asked(studio) == ["vendor/30b"] * 2


def test_the_all_spent_message_holds_nothing_that_opencode_retries_and_its_advice_works(start_proxy, provider):
    fleets = Fleets()
    fleets.add("small-2503", provider, fallback=["big-50429", "rate-limited-5000"])
    fleets.add("big-50429", provider)
    fleets.add("rate-limited-5000", provider, retention="may-train")
    proxy = start_proxy(fleets.config)
    provider.queue(quota(7200), quota(3600))
    response = ask(proxy, "small-2503", headers=OPENCODE)
    assert response.status_code == 400
    assert not re.search("429|50[0234]|524|rate.limit", response.text)
    assert "First to return: big-50429" in message_of(response).replace("\N{WORD JOINER}", "")
    allowed = re.findall("'(.+?)'", message_of(response).rpartition("tokenweir.yml: ")[2])
    proxy.write_config(fleets.config | {"privacy": {"allow": allowed}})
    proxy.restart()
    assert answered_by(ask(proxy, "small-2503", headers=OPENCODE)) == "rate-limited-5000"


def test_a_session_is_not_stuck_on_a_fallback_that_starts_to_refuse_it(start_proxy, provider, spare, make_provider):
    last = make_provider()
    proxy = start_proxy(chain_of(provider, spare, last))

    def moved_to_the_fallback(session):
        provider.queue(TOO_LONG)  # which starts no cooldown
        assert answered_by(ask(proxy, session=session)) == "b"
        spare.queue(Fail(400, REFUSAL))

    moved_to_the_fallback("picky")
    assert answered_by(ask(proxy, steps=UNDER_WAY, session="picky")) == "a"
    moved_to_the_fallback("wrong")
    provider.queue(Fail(400, REFUSAL))
    assert ask(proxy, steps=UNDER_WAY, session="wrong").content == REFUSAL
    assert last.requests == []


@pytest.mark.full
def test_ollamas_window_is_found_in_any_letter_case_and_not_imposed_on_another_server(
    start_proxy, make_provider, fleets
):
    pages = {
        "Mixed:8B": {"models": [{"name": "mixed:8b", "context_length": 32768}]},
        "other": Fail(404),
        "shut": Fail(404),
    }
    hosts = [{"like": "ollama"}, {"quirks": {"truncates_silently": True}}]  # the second, as by its port alone
    for name, page in pages.items():
        server = make_provider()
        server.pages["/api/ps"] = page
        fleets.add(name.lower()[:5], server, hosts[name == "other"], model=name)
    proxy = start_proxy(fleets.config)
    system = source(2, lines=500)
    assert [answered_by(ask(proxy, name, system=system)) for name in ("mixed", "other")] == ["mixed", "other"]
    assert "OLLAMA_CONTEXT_LENGTH" in message_of(ask(proxy, "shut", system=system))
    assert answered_by(ask(proxy, "shut")) == "shut"


@pytest.mark.full
def test_a_slow_refusal_arrives_with_its_own_status(start_proxy, provider):
    proxy = start_proxy(chain_of(provider))

    def slowly():
        yield b" "
        time.sleep(1.5 * KEEP_ALIVE_EVERY)
        yield b'{"error": {"message": "Slow down"}}'

    provider.queue(Raw(slowly(), "application/json", 429, {"retry-after": "7"}))
    response = ask(proxy)
    assert (response.status_code, response.headers["retry-after"], message_of(response)) == (429, "7", "Slow down")
    provider.queue(Say(delay=1.5 * KEEP_ALIVE_EVERY, then="error"))
    assert ask(proxy).status_code == 503
