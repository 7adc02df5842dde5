import contextlib

import pytest

from tests.support.strict_gemini import CheckingProvider


@pytest.fixture
def make_provider():
    """Here every request in Gemini's format must be one that Google would accept."""
    made = []
    with contextlib.ExitStack() as stack:

        def make():
            made.append(stack.enter_context(contextlib.closing(CheckingProvider())))
            return made[-1]

        yield make
    assert [complaint for provider in made for complaint in provider.refusals] == []
