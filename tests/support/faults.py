"""Ways in which a provider fails before its first output, and many small fleets for one proxy."""

from . import wire
from .provider import Drop, Fail, Raw, Say, quota

FREE = {"input": 0, "output": 0}  # a price makes a loopback route count as a cloud one


def stream_of(dialect, text=""):
    return wire.STREAMED[dialect](wire.Answer(1, "m", text, "", [], "stop", wire.Usage(9, 1), None))


def passing_faults(dialect):
    opening = stream_of(dialect).opening
    return {
        "error-event": Say(then="error"),
        "opening-alone": Say(then="end"),
        "cut": Say(then="cut"),
        "empty": Raw([]),
        "done-alone": Raw([b"data: [DONE]\n\n"]),
        "half-an-event": Raw([*opening, b'data: {"choi']),
        "page": Raw([b"<!doctype html><title>Sign in to the network</title>"], "text/html"),
        "plain-text": Raw([b"upstream connect error"], "text/plain"),
        "no-choices": Fail(200, {"choices": []}),
        "error-document": Fail(200, wire.error_body(dialect)),
        "dropped": Drop(b"not HTTP\r\n\r\n"),  # in silence, on a kept connection, it would be asked again
        "gateway": Fail(502, "<html>Bad gateway</html>"),
        "no-body": Fail(503),
        "listed-429": Fail(429, [{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow down"}}]),
    }


def lasting_faults(dialect):
    no_credit = wire.named_event("error", error={"type": "insufficient_quota", "message": "Check your plan."})
    return {
        "quota": quota(3600),
        "no-credit-event": Raw([*stream_of(dialect).opening, no_credit]),
        "no-credit": Fail(429, {"error": {"code": "1113", "message": "Please recharge."}}),
        "bad-key": Fail(401, {"error": {"message": "Incorrect key"}}),
        "withdrawn": Fail(401, {"type": "error", "error": {"type": "ModelError", "message": "Not supported"}}),
        "client-refused": Fail(403, {"type": "error", "error": {"type": "FreeTierError", "message": "No"}}),
    }


class Fleets:
    """A config in which each profile has a provider of the same name, so that none shares another's health."""

    def __init__(self, **settings):
        self.config = {"providers": {}, "profiles": {}} | settings

    def add(self, name, server, host=None, **profile):
        self.config["providers"][name] = {"base_url": server.url} | (host or {})
        self.config["profiles"][name] = {"provider": name, "model": name, "retention": "zero-retention"} | profile
        return name
