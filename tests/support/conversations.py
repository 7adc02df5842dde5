"""A request as the proxy reads it, for tests that run in process."""

from tokenweir.dialects.address import NOTHING_IN_URL, InUrl
from tokenweir.dialects.conversation import Conversation
from tokenweir.dialects.dialect import DIALECTS


def read_request(dialect, content, previous=None, model="m", stream=True):
    """`model` and `stream` stand for the URL, where the dialect keeps them there."""
    in_url = InUrl(model, stream) if dialect == "gemini" else NOTHING_IN_URL
    return Conversation(DIALECTS[dialect], bytes(content), previous, in_url)
