"""The ledger's saving, against the bill of a provider whose cache hits only at marks."""

import json
from contextlib import closing

import httpx
import pytest
import respx

from tests.proxy.in_process import HOST_A, InProcessProxy
from tests.support.requests import long_session, request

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
        return httpx.Response(200, json={"content": content, "stop_reason": "end_turn", "usage": usage})


def ledger_of(modes):
    """The rows of one session, whose last requests are sent in these modes."""
    model = {"provider": "lab", "model": "m", "dialect": "messages", "cost": PRICES, "quirks": {"cache": "marks"}}
    profiles = {mode: model | {"prune": {"mode": mode}} for mode in modes}
    network = respx.Router()
    network.post().mock(side_effect=MarkedCache())
    config = {"default_provider": "lab", "providers": {"lab": {"base_url": HOST_A.url}}, "profiles": profiles}
    session = f"ses_{'_'.join(modes)}"
    with closing(InProcessProxy(config, network)) as proxy:
        for steps, mode in enumerate(modes, start=len(HISTORY) - len(modes)):
            body = request("messages", HISTORY[:steps], model=mode, stream=False)
            proxy.request("POST", "/v1/messages", json=body, headers={"x-opencode-session-id": session})
        return proxy.request("GET", f"/status/sessions/{session}").json()["attempts"]


@pytest.mark.parametrize("modes", [("watch", "balanced"), ("balanced", "watch"), ("off", "balanced")])
def test_the_request_after_a_change_of_mode_shows_its_loss(modes):
    unpruned = ledger_of(("off", "off"))[-1]
    after_change = ledger_of(modes)[-1]
    true_saving = unpruned["cost"] - after_change["cost"]
    assert true_saving < 0
    assert after_change["cost_saved"] == pytest.approx(true_saving, rel=0.25)


def test_a_warm_pruned_request_shows_its_saving():
    unpruned = ledger_of(("off", "off"))[-1]
    pruned = ledger_of(("balanced", "balanced"))[-1]
    assert pruned["cost_saved"] == pytest.approx(unpruned["cost"] - pruned["cost"], rel=0.25)
