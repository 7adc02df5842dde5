"""What only the real OpenCode's `google` provider does. The tests of each dialect cover the rest."""

import pytest

from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.scratch import write_files
from tests.support.strict import GOOGLE, Strict, seals
from tests.support.wire import seal

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]


def test_run_with_only_a_google_key_sends_its_work_through_the_proxy(version, opencode, provider, make_provider):
    client, google = opencode(version), make_provider()
    write_files(client.project, {"a.txt": "alpha\n"})
    launcher = Launcher.of(client, provider.url)
    launcher.configure({"providers": {"google": {"base_url": f"{google.origin}/v1beta"}}})
    launcher.env["GOOGLE_GENERATIVE_AI_API_KEY"] = "their-key"

    def work(received):
        if received.is_title or received.results:
            return Say("Read it.")
        return Say(reasoning="Hmm.", calls=[client.read("a.txt"), client.shell("git checkout .")])

    strict = google.script = Strict("google", work, key="their-key")

    run = launcher.run("run", "Read a.txt")

    assert strict.refusals == []
    assert (run.returncode, "Read it." in run.stdout) == (0, True), run.stdout + run.stderr
    last = [received for received in google.requests if received.results][-1]
    assert last.path.startswith("/v1beta/models/gemini")
    assert "alpha" in last.results[0]
    assert "discards all uncommitted work" in last.results[1]
    assert seals(last) == [seal("Hmm.")]
    assert not any(received.dialect for received in provider.requests)


def test_the_variant_that_the_user_picked_reaches_google(version, opencode, provider, start_proxy):
    proxy = start_proxy({"providers": {"google": {"base_url": provider.url}}})
    url = f"{proxy.url}/google/v1"
    built_in = {"provider": {"google": {"options": {"baseURL": url, "apiKey": "k"}}}}
    picked = ("--variant", "low") if version == 1 else ("--model", f"google/{GOOGLE.model}#low")

    run = opencode(version).run("Hello", url, GOOGLE.model, "gemini", config=built_in, args=picked)

    assert run.returncode == 0, run.stdout + run.stderr
    sent = [received for received in provider.requests if received.dialect and not received.is_title]
    assert [(each.model, each.effort, each.headers["x-goog-api-key"]) for each in sent] == [(GOOGLE.model, "low", "k")]
