"""The ledger's saving, against the bill of a provider whose cache hits only at marks."""

import json
from contextlib import closing

import httpx
import pytest
import respx

from tests.proxy.in_process import HOST_A, InProcessProxy
from tests.support.requests import long_session, request
from tests.support.wire import data_event

PRICES = {"input": 1, "output": 0, "cache_read": 0.1, "cache_write": 1.25}
LOOK_BACK = 20
HISTORY = long_session(70)


class MarkedCache:
    """Answers in Messages. Each mark finds an entry that an earlier request's mark wrote, up to 20 blocks before it."""

    def __init__(self):
        self.entries = set()

    def __call__(self, request):
        body = json.loads(request.content)
        blocks = [*body["tools"], *body["system"]]
        blocks += [block for message in body["messages"] for block in message["content"]]
        prefixes = [(0, 0)]  # a hash and the tokens, up to each block
        marks = []
        for block in blocks:
            if block.pop("cache_control", None):
                marks.append(len(prefixes))
            text = json.dumps(block)
            digest, tokens = prefixes[-1]
            prefixes.append((hash((digest, text)), tokens + len(text) // 4))
        in_reach = [prefix for mark in marks for prefix in prefixes[: mark + 1][-LOOK_BACK:]]
        cached = max((tokens for digest, tokens in in_reach if digest in self.entries), default=0)
        self.entries |= {prefixes[mark][0] for mark in marks}
        usage = {"cache_read_input_tokens": cached, "cache_creation_input_tokens": prefixes[-1][1] - cached}
        content = [{"type": "text", "text": "ok"}]
        if body.get("stream"):  # it breaks off after its first words
            start = data_event({"type": "message_start", "message": {"usage": usage}})
            words = data_event({"type": "content_block_start", "index": 0, "content_block": content[0]})
            return httpx.Response(200, content=start + words)
        return httpx.Response(200, json={"content": content, "stop_reason": "end_turn", "usage": usage})


def ledger_of(modes, breaks_at=None):
    """The rows of one session, whose last requests are sent in these modes. One reply may break off."""
    model = {"provider": "lab", "model": "m", "dialect": "messages", "cost": PRICES, "quirks": {"cache": "marks"}}
    profiles = {mode: model | {"prune": {"mode": mode}} for mode in modes}
    network = respx.Router()
    network.post().mock(side_effect=MarkedCache())
    config = {"default_provider": "lab", "providers": {"lab": {"base_url": HOST_A.url}}, "profiles": profiles}
    session = f"ses_{'_'.join(modes)}"
    with closing(InProcessProxy(config, network)) as proxy:
        for number, mode in enumerate(modes):
            steps = HISTORY[: number - len(modes)]
            body = request("messages", steps, model=mode, stream=number == breaks_at)
            proxy.request("POST", "/v1/messages", json=body, headers={"x-opencode-session-id": session})
        return proxy.request("GET", f"/status/sessions/{session}").json()["attempts"]


@pytest.mark.parametrize("modes", [("watch", "balanced"), ("balanced", "watch"), ("off", "balanced")])
def test_the_request_after_a_change_of_mode_shows_its_loss(modes):
    unpruned = ledger_of(("off", "off"))[-1]
    after_change = ledger_of(modes)[-1]
    true_saving = unpruned["cost"] - after_change["cost"]
    assert true_saving < 0
    assert after_change["cost_saved"] == pytest.approx(true_saving, rel=0.25)


def test_the_loss_of_a_reply_that_broke_off_comes_off_the_next_saving():
    unpruned = ledger_of(("off", "off", "off"))[1:]
    pruned = ledger_of(("watch", "balanced", "balanced"), breaks_at=1)[1:]
    true_saving = sum(row["cost"] for row in unpruned) - sum(row["cost"] for row in pruned)
    assert [row["outcome"] for row in pruned] == ["cut", "ok"]
    assert true_saving < 0
    assert pruned[-1]["cost_saved"] == pytest.approx(true_saving, rel=0.25)


def test_a_warm_pruned_request_shows_its_saving():
    unpruned = ledger_of(("off", "off"))[-1]
    pruned = ledger_of(("balanced", "balanced"))[-1]
    assert pruned["cost_saved"] == pytest.approx(unpruned["cost"] - pruned["cost"], rel=0.25)
