"""What the real OpenCodes make of tokenweir's errors in Gemini's format."""

import pytest

from tests.support.faults import stream_of
from tests.support.opencode import VERSIONS
from tests.support.provider import Fail, Raw, Say
from tests.support.wire import data_event

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS)]


@pytest.fixture
def run(version, opencode, start_proxy, provider):
    """Runs one prompt, whose requests get these replies."""
    proxy = start_proxy({"providers": {"lab": {"base_url": provider.url, "dialect": "gemini"}}})

    def run_with(*replies):
        provider.queue(*replies)
        base_url = f"{proxy.url}/lab/v1beta"
        return opencode(version).run("Go", base_url, "gemini-test", "gemini", args=["--title", "t"], timeout=60)

    return run_with


def test_a_cut_reply_is_asked_for_again(run):
    result = run(Say("Half", then="end"), Say("The whole answer"))
    assert "The whole answer" in result.stdout, result.stderr


def test_a_refusal_inside_a_stream_is_shown_and_not_retried(run, provider):
    refusal = data_event({"error": {"message": "Blocked for safety reasons", "status": "INVALID_ARGUMENT"}})
    result = run(Raw([*stream_of("gemini", "Half").output, refusal]))
    assert "Blocked for safety reasons" in result.stdout + result.stderr
    assert (result.returncode, len(provider.requests)) == (1, 1)


def test_an_overflow_is_compacted(run):
    message = "The input token count (9000000) exceeds the maximum number of tokens allowed (8000000)."
    overflow = Fail(400, {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})
    result = run(overflow, Say("## Objective\nGo"), Say("After the summary"))
    assert "After the summary" in result.stdout, result.stderr
