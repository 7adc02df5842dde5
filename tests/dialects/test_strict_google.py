"""The scripted Google must refuse what the real one does, or the tests that pass through it would show nothing."""

import pytest

from tests.support.provider import Say
from tests.support.received import Received
from tests.support.requests import Step, Use, User, request
from tests.support.strict import Strict
from tests.support.wire import PATHS, encode, seal

HISTORY = [User("Go"), Step("Both.", "Why", [Use("read", {}, "one"), Use("bash", {}, "two")])]


def parts(body, turn=1):
    return body["contents"][turn]["parts"]


def move_signature(body, to):
    parts(body)[to]["thoughtSignature"] = parts(body)[2].pop("thoughtSignature")


def interleave(body):
    second_call = {"role": "model", "parts": [parts(body).pop()]}
    body["contents"] += [second_call, {"role": "user", "parts": [parts(body, 2).pop()]}]


def schema(body):
    return body["tools"][0]["functionDeclarations"][0]["parameters"]


def answer_to(body, key="right"):
    google = Strict("google", key="right")
    google.issued.add(seal("Why"))
    return google(Received("POST", PATHS["gemini"], {"x-goog-api-key": key}, encode(body)))


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda body: parts(body)[2].pop("thoughtSignature"), "missing a thought_signature"),
        (lambda body: move_signature(body, 0), "missing a thought_signature"),
        (lambda body: move_signature(body, 3), "missing a thought_signature"),
        (lambda body: parts(body)[2].update(thoughtSignature=seal("Other")), "Corrupted"),
        (interleave, "missing a thought_signature"),
        (lambda body: parts(body, 2).pop(), "must have one result"),
        (lambda body: body["contents"].append({"role": "user", "parts": [parts(body, 2).pop()]}), "one each"),
        (lambda body: body.update(model="m"), 'Unknown name "model"'),
        (lambda body: body.update(stream=True), 'Unknown name "stream"'),
        (lambda body: schema(body).update(additionalProperties=False), "additionalProperties"),
        (lambda body: schema(body)["properties"]["limit"].update(const=1), "const"),
        (
            lambda body: body["generationConfig"].update(thinkingConfig={"thinkingLevel": "low", "thinkingBudget": 9}),
            "only one of",
        ),
        (lambda body: parts(body, 0).clear(), "must not be empty"),
        (lambda body: parts(body, 0).append({}), "oneof"),
        (lambda body: parts(body, 0).append({"text": ""}), "text parameter"),
    ],
)
def test_a_spoilt_request_is_refused(spoil, complaint):
    body = request("gemini", HISTORY)
    spoil(body)
    assert complaint in answer_to(body).body["error"]["message"]


def test_a_bad_key_is_a_400():
    assert answer_to(request("gemini", HISTORY), key="wrong").status == 400


@pytest.mark.parametrize("steps", [HISTORY, [User("Go"), Step(calls=[Use("read", {}, "")], sealed=False), User("On")]])
def test_a_request_is_accepted_if_its_current_turn_is_signed(steps):
    assert answer_to(request("gemini", steps)) == Say("ok")
