"""Parameters for matrices that are too large for the quick suite in all four dialects."""

import pytest

GEMINI_IN_FULL = ["chat", "responses", "messages", pytest.param("gemini", marks=pytest.mark.full)]
