"""Requests small enough for a tiny model, which must answer them in the same way each time."""

import hashlib

from tests.support.requests import User, request

from .servers import MODEL

QUESTION = User("What is the capital of France?")


def small_request(dialect, steps, model=MODEL, reply_tokens=8, **fields):
    limit = "max_output_tokens" if dialect == "responses" else "max_tokens"
    sampling = {"temperature": 0, limit: reply_tokens}
    if dialect == "gemini":
        sampling = {"generationConfig": {"temperature": 0, "maxOutputTokens": reply_tokens}}
    usual = {"system": "", "tools": False} | sampling
    return request(dialect, steps, model=model, **usual | fields)


def offering(body, name):
    """The request with just one of OpenCode's tools, since all five would take seconds to read."""
    if "contents" in body:
        declared = [tool for tool in body["tools"][0]["functionDeclarations"] if tool["name"] == name]
        return body | {"tools": [{"functionDeclarations": declared}]}
    return body | {"tools": [tool for tool in body["tools"] if tool.get("function", tool)["name"] == name]}


def hashes(count, seed=0):
    """Dense text: each line of 41 characters is about 37 tokens, where prose would be 10."""
    return "\n".join(hashlib.sha1(f"{seed} {number}".encode()).hexdigest() for number in range(count))
