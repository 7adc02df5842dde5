"""A prompt cache that expires, and the requests for no output that Anthropic refuses."""

from .wire import Usage, encode


class ExpiringCache:
    """Any request with the same model, tools and system prompt finds all that the last one left."""

    def __init__(self, lifetime, now):
        self._lifetime = lifetime
        self._now = now
        self._used = {}

    def forget(self):
        self._used.clear()

    def bill(self, body, tokens):
        key = encode([body.get(name) for name in ("model", "tools", "system", "instructions", "thinking")])
        is_hit = key in self._used and self._now() - self._used[key] <= self._lifetime
        self._used[key] = self._now()
        output = int(bool(body.get("stream")))
        return Usage(tokens, output, cached=tokens) if is_hit else Usage(tokens, output, written=tokens)


def is_refused(body):
    in_the_way = [
        body.get("stream"),
        body.get("thinking", {}).get("type") == "enabled",
        body.get("output_config", {}).get("format"),
        body.get("tool_choice", {}).get("type") in ("any", "tool"),
    ]
    return body["max_tokens"] == 0 and any(in_the_way)
