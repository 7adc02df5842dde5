"""The status page, in headless Chromium."""

import fcntl
import os
import re
import shutil
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.fleets import DEEPSEEK, GLM, route_in
from tests.support.provider import Fail, Raw, Say, ScriptedProvider, quota
from tests.support.proxy import Proxy
from tests.support.requests import Step, Use, User, long_session, request
from tests.support.scratch import write_files
from tests.support.wire import Usage

QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
HOSTILE = "<img src=x onerror=alert(1)>\"'</td><script>alert(2)</script>" + "w" * 120
STUCK = Step(calls=[Use("grep", {"pattern": "total"}, "No files found")])
FREE = {"provider": "opencode", "retention": "zero-retention", "cost": {"input": 0, "output": 0}}
CONFIG = {"profiles": {"small": FREE | {"model": "small", "limits": {"context": 16_000}, "fallback": [DEEPSEEK]}}}

expect.set_options(timeout=30_000)


def hello(proxy, model=GLM, **options):
    return proxy.post(request("chat", [User("hello")], model=model), provider="opencode", **options)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in QUIET.split()])


@pytest.fixture
def page(browser):
    """Fails the test on a script's error or a dialog."""
    with browser.new_context() as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        yield page
    assert trouble == []


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A long session with cuts, a loop and a failover; a subagent; a hostile name. `small` ends up in cooldown."""
    home, history = tmp_path_factory.mktemp("busy"), [*long_session(20), *[STUCK] * 3, User("Go on.")]
    with closing(ScriptedProvider()) as provider, Proxy(home, CONFIG, zen_url=provider.url) as proxy:
        provider.queue(Say("ok"), Fail(500, {"error": {"message": HOSTILE, "code": HOSTILE}}))
        for _ in range(2):
            hello(proxy, HOSTILE, session="ses_hostile")
        hello(proxy, DEEPSEEK, session="ses_child", headers={"x-opencode-parent-session-id": "ses_long"})
        for session, parent in (("ses_hen", "ses_egg"), ("ses_egg", "ses_hen")):
            hello(proxy, DEEPSEEK, session=session, headers={"x-opencode-parent-session-id": parent})
        for end in range(1, len(history) + 1):
            if end == len(history):
                provider.queue(quota(7200))
            proxy.post(request("chat", history[:end], model="small"), session="ses_long").raise_for_status()
        proxy.provider = provider
        yield proxy


def test_routes_come_in_fallback_order_with_a_running_countdown(page, busy):
    page.goto(busy.url)
    assert page.url == f"{busy.url}/status"
    expect(page.locator("h2")).to_have_text(["Routes", "Savings", "Sessions", "Spending", "Latency"])
    expect(page.locator("#headline")).to_contain_text(f"Falling back to {DEEPSEEK}")
    chain = page.locator("#routes .card > table tbody tr")
    expect(chain.locator("b")).to_have_text(["small", DEEPSEEK, GLM])
    for fact in ("quota spent", "last limit at 24", "zero-retention", "100%"):
        expect(chain.first).to_contain_text(fact)
    countdown = chain.first.get_by_text(re.compile(r"Back in [12]h"))
    expect(countdown).not_to_have_text(countdown.inner_text())


@pytest.mark.full
def test_jobs_are_shown_by_name_and_outcome(page, start_proxy):
    proxy = start_proxy({})
    blank = dict.fromkeys(["parent", "due", "started", "ended", "cost"])
    jobs = [
        blank | {"id": "a1", "kind": "workflow", "name": HOSTILE, "state": "running", "started": time.time()},
        blank | {"id": "b2", "kind": "schedule", "name": "tests", "state": "pending", "due": time.time() + 600},
        blank | {"id": "c3", "kind": "firing", "name": "tests", "state": "failed", "ended": time.time(), "cost": 0.25},
    ]
    # With none counted as open, the proxy starts no engine.
    write_files(proxy.home, {".local/share/tokenweir/jobs/summary.json": {"open": 0, "jobs": jobs}})
    page.goto(proxy.url)
    rows = page.locator("#jobs tbody tr")
    expect(rows.locator("b")).to_have_text([HOSTILE, "tests", "tests"])
    expect(rows.locator(".dot")).to_have_text(["Interrupted", "Waiting", "Failed"])
    with (proxy.home / ".local/share/tokenweir/jobs/engine.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # as a live engine does
        expect(rows.locator(".dot").first).to_have_text("Running")
    expect(rows.last).to_contain_text("$0.25")


@pytest.mark.full
def test_a_cap_is_shown_with_its_use_and_its_warning(page, provider, start_proxy):
    priced = FREE | {"model": "big", "cost": {"input": 0, "output": 1_000_000}}
    proxy = start_proxy({"profiles": {"big": priced}, "spend": {"session": 20, "day": 5}})
    provider.queue(Say("ok", usage=Usage(9, 4)))
    hello(proxy, "big")
    page.goto(proxy.url)
    expect(page.locator("#caps tbody tr").first).to_contain_text(re.compile(r"session.*\$4.00\$20.00"))
    expect(page.locator("#caps .note")).to_contain_text("The daily spending cap is 80% used")
    provider.queue(Say("ok", usage=Usage(9, 1)))
    hello(proxy, "big")
    expect(page.locator("#headline")).to_contain_text("The daily spending cap is reached")


def test_savings_keep_the_bill_apart_from_estimates_and_give_their_basis(page, busy):
    page.goto(busy.url)
    bills = [received.usage for received in busy.provider.requests if received.usage]
    rate = sum(bill.cached for bill in bills) / sum(bill.input for bill in bills)
    expect(page.locator(".card.measured")).to_contain_text(f"{round(rate * 100, 1):g}% cache hit rate")
    expect(page.locator(".card.estimate").first).to_contain_text("net of lost cache")
    twin = route_in(busy.status(), DEEPSEEK)["paid_twin"]["model"]
    expect(page.locator(".basis li")).to_contain_text(["No paid twin", f"As {twin}: $"])


def test_spending_follows_the_chosen_period_and_an_unknown_price_is_not_zero(page, busy):
    status = busy.status()
    status["spending"]["today"] |= {"cost": 0.0042, "cost_estimated": 0.001}
    page.route(
        "**/status",
        lambda route: route.fulfill(json=status) if route.request.resource_type == "fetch" else route.fallback(),
    )
    page.goto(f"{busy.url}/status")
    expect(page.locator("#spending")).to_contain_text(re.compile(r"Leaves out \d requests? with no known price"))
    expect(page.locator("#spending tr", has_text=HOSTILE)).to_contain_text("price unknown")
    page.get_by_role("button", name="Today").click()
    expect(page.locator("#spending")).to_contain_text("~$0.0042 spent today")


@pytest.mark.full
def test_what_keeping_the_cache_warm_would_save_is_shown(page, busy):
    status = busy.status()
    status["keep_warm"]["would_save"] = {"pings": 7, "pings_usd": 0.14, "misses_avoided": 2, "net_usd": 0.82}
    page.route("**/status", lambda route: route.fulfill(json=status))
    page.goto(busy.url)
    expect(page.locator("#savings")).to_contain_text(re.compile(r"\$0.82 would have been saved.*7 pings for \$0.14"))


def test_a_loss_is_shown_as_one(page, busy):
    status = busy.status()
    status["savings"]["estimated"] |= {"cost_saved": -1.5, "tokens_saved": -500}
    page.goto(busy.url)
    page.route("**/status", lambda route: route.fulfill(json=status))
    expect(page.locator("#savings .negative")).to_have_text(["\N{MINUS SIGN}500", "\N{MINUS SIGN}$1.50"])


def test_the_keyboard_opens_a_session_and_walks_its_chart_through_updates(page, busy):
    page.goto(busy.url)
    opener = page.get_by_role("button", name="ses_long")
    expect(page.locator('[data-session="ses_long"] + [data-depth="1"]')).to_contain_text("ses_child")
    expect(page.locator("[data-session]")).to_have_count(5)
    for _ in range(page.locator("a, button, summary").count()):
        page.keyboard.press("Tab")
        if opener.evaluate("button => button === document.activeElement"):
            break
    page.keyboard.press("Enter")
    chart = page.get_by_role("slider")
    expect(chart).to_have_attribute("aria-valuenow", "25")
    for event in ("Cut", "warned of a loop", "from small: quota spent", "Effort"):
        expect(page.locator(".events").last).to_contain_text(event)
    for key in ("Tab", "Home", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    third = [received for received in busy.provider.requests if received.model == "small"][2]
    expect(chart).to_have_attribute("aria-valuetext", re.compile(f"Request 3: .* {third.usage.cached:,} cached"))
    with page.expect_response("**/status"):
        expect(chart).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Space")
    expect(chart).to_have_count(0)


def test_hostile_names_are_text_and_fit_a_phone_in_the_dark(page, busy):
    addresses = []
    page.on("request", lambda sent: addresses.append(sent.url))
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(busy.url)
    page.get_by_role("button", name="ses_hostile").click()
    for place in ("#routes", "#sessions .story", "#latency"):
        expect(page.locator(place)).to_contain_text(HOSTILE)
    expect(page.locator("main img, main script")).to_have_count(0)
    assert all(address.startswith(busy.url) for address in addresses)
    spilling = "cells => cells.filter(cell => cell.getBoundingClientRect().right > innerWidth).length"
    assert page.locator("td, td *, p").evaluate_all(spilling) == 0
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>markup</b>'")


def test_another_site_cannot_read_frame_or_press(page, busy, provider):
    provider.pages["/"] = Raw([f'<iframe src="{busy.url}/status"></iframe>'.encode()], "text/html")
    page.goto(provider.origin)
    expect(page.frame_locator("iframe").locator("main")).to_have_count(0)
    assert page.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", f"{busy.url}/status") == "refused"
    press = "url => fetch(url, {method: 'POST', mode: 'no-cors'}).then(() => {}, () => {})"
    page.evaluate(press, f"{busy.url}/status/reset")
    assert not route_in(busy.status(), "small")["healthy"]
    policy = busy.client.get("/status", headers={"accept": "text/html"}).headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_only_the_page_files_are_served_and_json_stays_reachable(busy):
    assert busy.client.get("/status/page/missing.js").status_code == 404
    assert busy.client.get("/status/page/..%2Fpages.py").status_code == 404
    assert "routes" in busy.client.get("/status?format=json", headers={"accept": "text/html"}).json()


@pytest.mark.full
def test_behind_a_token_from_empty_to_all_down_to_reset_to_offline(page, start_proxy, provider):
    proxy = start_proxy({"token": "sesame"})
    proxy.client.headers["x-tokenweir-token"] = "sesame"
    assert page.goto(f"{proxy.url}/status").status == 401
    page.goto(f"{proxy.url}/status?token=sesame")
    for advice in ("tokenweir run", f'"baseURL": "{proxy.url}/v1"', "x-tokenweir-token", '"model": "opencode/auto"'):
        expect(page.locator("#connect")).to_contain_text(advice)
    assert page.url == f"{proxy.url}/status"
    assert "sesame" not in page.content() + page.evaluate("document.cookie")
    held = page.locator("#routes details", has_text="held back by privacy")
    expect(held.locator("table")).to_be_hidden()
    held.locator("summary").press("Enter")

    provider.script = lambda received: quota(3600)
    hello(proxy)
    expect(page.locator("#headline")).to_contain_text("Every route is down")
    expect(page.locator("#connect")).to_have_count(0)
    expect(held.get_by_text("below privacy.minimum").first).to_be_visible()
    page.get_by_role("button", name="ses_1").click()
    expect(page.locator(".events li")).to_contain_text([GLM, DEEPSEEK])

    page.get_by_role("button", name=f"Reset {GLM}").press("Enter")
    expect(page.locator("#headline")).to_contain_text(f"Ready on {GLM}")
    assert [route_in(proxy.status(), name)["healthy"] for name in (GLM, DEEPSEEK)] == [True, False]

    proxy.stop()
    expect(page.get_by_role("alert")).to_contain_text("The proxy is not answering")
    proxy.start()
    expect(page.get_by_role("status")).to_have_text("Live")


def serve_status(page, status):
    """The page reads this document, as it is at each refresh, in place of the proxy's."""
    page.route(
        "**/status",
        lambda route: route.fulfill(json=status) if route.request.resource_type == "fetch" else route.fallback(),
    )


@pytest.mark.full
@pytest.mark.parametrize("newer", [0, 12], ids=["moves up", "others become newer"])
def test_an_open_session_keeps_its_place_in_view_and_the_focus(page, busy, newer):
    status = busy.status()
    serve_status(page, status)
    page.goto(f"{busy.url}/status")
    opener = page.get_by_role("button", name="ses_hostile")
    opener.press("Enter")
    expect(page.get_by_role("slider")).to_be_visible()
    opened = status["sessions"].pop()
    assert opened["id"] == "ses_hostile"
    status["sessions"][:0] = [*(opened | {"id": f"ses_new{n}"} for n in range(newer)), opened]
    expect(page.locator("[data-session]").first).to_contain_text("ses_new0" if newer else "ses_hostile")
    expect(opener).to_be_focused()
    expect(page.get_by_role("slider")).to_be_visible()


@pytest.mark.full
def test_a_fallback_without_a_key_is_not_ready_and_a_refused_session_is_named(page, provider, start_proxy):
    elsewhere = {"provider": "openai", "model": "big", "retention": "zero-retention"}  # never called: no key
    proxy = start_proxy({"profiles": {"small": FREE | {"model": "small", "fallback": ["big"]}, "big": elsewhere}})
    provider.queue(quota(3600))
    hello(proxy, "small")
    hello(proxy, GLM, session="ses_fine").raise_for_status()
    assert hello(proxy, "small", session="ses_late").is_error
    page.goto(proxy.url)
    expect(page.locator("#headline")).to_contain_text(re.compile("Every route is down.*big has no key: set OPENAI"))
    expect(page.locator('#routes [data-key="big"] .dot')).to_have_text("No key")
    expect(page.locator("#refused")).to_contain_text("No route answered ses_late")
    assert route_in(proxy.status(), "big")["state_text"] == "no key: set OPENAI_API_KEY"
    page.get_by_role("button", name="Reset small").click()
    expect(page.locator("#headline")).to_contain_text("Ready on small, but a request got no answer")
    hello(proxy, "small", session="ses_late").raise_for_status()
    expect(page.locator("#refused")).not_to_contain_text("ses_late")


@pytest.mark.full
def test_a_spent_model_is_named_after_it_has_left_the_order(page, busy):
    status = busy.status()
    route_in(status, "small")["in_chain"] = False
    serve_status(page, status)
    page.goto(f"{busy.url}/status")
    expect(page.locator("#headline")).to_contain_text(re.compile(f"Ready on {DEEPSEEK}.*small is back in"))


@pytest.mark.full
def test_a_title_call_is_no_second_failover_and_free_use_shows_no_money(page, provider, start_proxy):
    proxy = start_proxy({})
    provider.queue(quota(3600))
    hello(proxy)
    title = request("chat", [User("hello")], model=GLM, system="You are a title generator.")
    proxy.post(title, provider="opencode").raise_for_status()
    roles = [attempt["role"] for attempt in proxy.client.get("/status/sessions/ses_1").json()["attempts"]]
    assert roles[-1] == "title"
    page.goto(proxy.url)
    expect(page.locator("[data-session] .route small")).to_have_text("1 failover")
    expect(page.locator("#spending h2")).to_have_text("Usage")
    expect(page.locator("#spending")).not_to_contain_text("$")


@pytest.mark.full
def test_a_reset_that_failed_offline_is_forgotten_on_recovery(page, busy):
    page.goto(busy.url)
    button = page.get_by_role("button", name="Reset small")
    expect(button).to_be_visible()
    page.context.set_offline(True)
    button.click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was reset")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_empty()


@pytest.mark.full
def test_signing_in_to_two_proxies_and_copying_the_first_command(page, start_proxy, tmp_path):
    first = start_proxy({"token": "a+b/c="})
    page.goto(first.url)
    expect(page.locator("h2")).to_have_text("This proxy needs its token")
    page.goto(f"{first.url}/status?token=wrong")
    expect(page.locator("h2")).to_have_text("That is not this proxy's token")
    page.goto(f"{first.url}/?token=a+b/c=")
    expect(page.get_by_role("status")).to_have_text("Live")
    (tmp_path / "second").mkdir()
    with Proxy(tmp_path / "second", {"token": "x&y#z"}) as second:
        page.goto(second.url)
        page.get_by_label("Token").fill("x&y#z")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_have_text("Live")
    page.goto(first.url)
    expect(page.locator("#connect")).to_contain_text("send the header x-tokenweir-token")
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy: Try it").click()
    assert page.evaluate("navigator.clipboard.readText()").strip() == f"tokenweir run --port {first.url.split(':')[2]}"


BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const broken = [];
  while (texts.nextNode()) {
    if (texts.currentNode.data.includes("onerror")) continue;
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/[A-Za-z]{2,}/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (range.getClientRects().length > 1) broken.push(word);
    }
  }
  return broken;
}"""


@pytest.mark.full
@pytest.mark.parametrize("width", [390, 864, 944, 960, 1280])
def test_no_word_breaks_and_nothing_scrolls_sideways(page, busy, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(busy.url)
    page.get_by_role("button", name="ses_long").click()
    expect(page.get_by_role("slider")).to_be_visible()
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("th").evaluate_all("all => all.filter(th => th.scrollWidth > th.clientWidth).length") == 0
