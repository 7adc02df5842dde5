"""A variant in the picker is written in the options that its provider's client reads."""

import pytest

from tokenweir.opencode.wiring.picker import picker_entries

KEY_IN_CONFIG = {"provider": {"google": {"options": {"apiKey": "dummy"}}}}


@pytest.mark.parametrize(
    ("config", "home", "options"),
    [
        (KEY_IN_CONFIG, "google", {"thinkingConfig": {"includeThoughts": True, "thinkingLevel": "low"}}),
        ({}, "tokenweir", {"reasoningEffort": "low"}),
    ],
)
def test_a_variant_of_a_profile_at_google(open_proxy, config, home, options):
    proxy = open_proxy({"profiles": {"mine": {"provider": "google", "model": "gemini-3.1-pro-preview"}}})
    entries = picker_entries(proxy.services.snapshot.registry, config, {"google": "http://127.0.0.1/google/v1"})
    assert entries[home]["mine"]["variants"]["low"] == options
