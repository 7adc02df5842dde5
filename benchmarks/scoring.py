"""Replays recordings under each policy, and adds up what it saves and what it hides."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from tokenweir.core.jsonio import Json
from tokenweir.dialects.parts import Edits, Kind, Part
from tokenweir.profiles.need_model import NeedModel
from tokenweir.pruning.cache import Tariff
from tokenweir.pruning.observations import Observations
from tokenweir.pruning.planner import Planner
from tokenweir.pruning.policy import PATIENCE, WHERE_REQUESTS_COUNT, Policy
from tokenweir.pruning.recall import RecallTool
from tokenweir.pruning.replay import WINDOW_RESULTS, WINDOW_STEPS, WINDOW_STUB_LENGTH

from .billing import Provider
from .needs import Needs, needs_of
from .recordings import Recording

UNPRUNED = "none"
WINDOW = "last-6"
PLANNED = {
    "balanced": ("balanced", PATIENCE["balanced"]),
    "lean": ("lean", PATIENCE["lean"]),
    "request-counted": ("balanced", WHERE_REQUESTS_COUNT),
}
HARMS = ("edits", "names", "brief", "verdict")
RECALL_IS_REREAD = 3  # later requests that carry a recalled text
_READ = RecallTool("read", "filePath", "read")
_WINDOW_STUBS = {kind: Part(kind, "." * length) for kind, length in WINDOW_STUB_LENGTH.items()}


@dataclass(slots=True)
class Tally:
    """One policy at one tariff, over all recordings."""

    bills: list[float] = field(default_factory=list[float])  # one for each recording
    recalls: float = 0  # what fetching the lines of hidden edits would add
    needed: Counter[str] = field(default_factory=Counter[str])  # by harm
    hidden: Counter[str] = field(default_factory=Counter[str])
    removed: Counter[str] = field(default_factory=Counter[str])  # tokens that were not sent, by lever

    def judge(self, needs: Needs, provider: Provider) -> None:
        cases = {
            "edits": needs.edits,
            "names": [[name] for name in needs.names],
            "brief": [needs.brief],
            "verdict": [needs.verdict],
        }
        for harm in HARMS:
            for quotes in filter(None, cases[harm]):
                self.needed[harm] += 1
                self.hidden[harm] += any(map(provider.lacks, quotes))


def score(recordings: Iterable[Recording], tariffs: list[Tariff], need_for: Callable[[str], NeedModel]) -> Json:
    """Every figure, ready to print. `need_for` gives the weights with which a project is pruned."""
    tallies: dict[Tariff, dict[str, Tally]] = {tariff: defaultdict(Tally) for tariff in tariffs}
    names: list[str] = []
    requests = 0
    for recording in recordings:
        names.append(recording.name)
        requests += sum(exchange.counted for exchange in recording.exchanges)
        needs = needs_of(recording)
        for tariff, by_policy in tallies.items():
            _replay(recording, needs, tariff, need_for(recording.project), by_policy)
    rows = [_row(policy, tariff, tallies[tariff], names) for tariff in tallies for policy in (WINDOW, *PLANNED)]
    return {"conversations": len(names), "requests": requests, "rows": rows}


def _replay(
    recording: Recording, all_needs: list[Needs], tariff: Tariff, need: NeedModel, tallies: dict[str, Tally]
) -> None:
    planners = {name: Planner(policy_named(name, tariff, need), Observations()) for name in PLANNED}
    providers = {name: Provider(recording, tariff) for name in (UNPRUNED, WINDOW, *planners)}
    for name in providers:
        tallies[name].bills.append(0)
    for exchange, needs in zip(recording.exchanges, all_needs, strict=True):
        history = recording.parts[: exchange.end]
        prices = {
            UNPRUNED: providers[UNPRUNED].receive(exchange.end, {}, []),
            WINDOW: providers[WINDOW].receive(exchange.end, _window_edits(history), []),
        }
        for name, planner in planners.items():
            planner.follow(history)
            prices[name] = providers[name].receive(exchange.end, planner.draft.edits, planner.cache.marks)
        if not exchange.counted:
            continue
        for name, provider in providers.items():
            tallies[name].bills[-1] += prices[name]
            tallies[name].recalls += _price_of_recalls(needs, provider, providers[UNPRUNED], tariff)
            tallies[name].judge(needs, provider)
        for name, planner in planners.items():
            tallies[name].removed.update(planner.draft.removed)


def policy_named(name: str, tariff: Tariff, need: NeedModel) -> Policy:
    mode, patience = PLANNED[name]
    policy = Policy(mode, patience, need, tariff, recall_tool=_READ)
    if tariff.kind == "marks":  # Claude's thinking is signed, so it goes whole, and only after its turn
        return replace(policy, reasoning="drop", keeps_turn_reasoning=True)
    return policy


def _window_edits(history: list[Part]) -> Edits:
    """The usual rule, which keeps the newest results and reasoning, and whatever the model has not seen yet."""
    replies = _reply_starts(history)
    results = [at for at, part in enumerate(history) if part.kind is Kind.RESULT]
    old = [at for at in results[:-WINDOW_RESULTS] if replies and at < replies[-1]]
    if len(replies) > WINDOW_STEPS:
        old += [at for at in range(replies[-WINDOW_STEPS]) if history[at].kind is Kind.REASONING]
    edits: Edits = {}
    for at in old:
        stub = _WINDOW_STUBS[history[at].kind]
        if len(history[at].text) > len(stub.text):
            edits[at] = stub
    return edits


def _reply_starts(history: list[Part]) -> list[int]:
    return [at for at in range(1, len(history)) if history[at].by_model and not history[at - 1].by_model]


def _price_of_recalls(needs: Needs, provider: Provider, unpruned: Provider, tariff: Tariff) -> float:
    """One more request, which brings back every part that held a hidden line."""
    holders = {quote.holder for edit in needs.edits for quote in edit if provider.lacks(quote)}
    if not holders:
        return 0
    fetched = sum(unpruned.sizes[holder] for holder in holders)
    return tariff.read * provider.size + (tariff.write + RECALL_IS_REREAD * tariff.read) * fetched


def _row(policy: str, tariff: Tariff, tallies: dict[str, Tally], names: list[str]) -> Json:
    tally = tallies[policy]
    unpruned = tallies[UNPRUNED].bills
    billed = sum(tally.bills)
    ratios = [whole / pruned for whole, pruned in zip(unpruned, tally.bills, strict=True)]
    removed = +tally.removed
    return {
        "policy": policy,
        "cache": {"read": tariff.read, "write": tariff.write, "kind": tariff.kind},
        "cheaper_than_none": round(sum(unpruned) / billed, 3),
        "net_of_recalls": round(sum(unpruned) / (billed + tally.recalls), 3),
        "cheaper_than_last_6": round(sum(tallies[WINDOW].bills) / billed, 3),
        "harm": {harm: {"hidden": tally.hidden[harm], "of": tally.needed[harm]} for harm in HARMS},
        "worst": {"conversation": names[ratios.index(min(ratios))], "cheaper_than_none": round(min(ratios), 3)},
        "removed_share_by_lever": {lever: round(size / removed.total(), 3) for lever, size in removed.most_common()},
    }
