"""The word that the status gives a route."""

import pytest

from tokenweir.proxy.status.route_state import standing

UNUSED = {"healthy": True, "quota": [], "recent_attempts": 0, "success_rate": None, "held_back": None}
SPENT = {"name": "requests", "remaining": 0, "full_at": 500}


@pytest.mark.parametrize(
    ("facts", "state", "back_at"),
    [
        ({}, "ready", None),
        ({"recent_attempts": 4, "success_rate": 0.75}, "healthy", None),
        ({"recent_attempts": 4, "success_rate": 0}, "failing", None),
        ({"recent_attempts": 4, "success_rate": 1, "quota": [SPENT]}, "no_quota", 500),
        ({"quota": [SPENT | {"remaining": 1}]}, "ready", None),
        ({"healthy": False, "reason": "quota spent", "until": 900, "quota": [SPENT]}, "cooldown", 900),
        ({"held_back": "withdrawn"}, "by_name", None),
    ],
)
def test_a_route_is_healthy_only_if_nothing_speaks_against_it(facts, state, back_at):
    stands = standing(UNUSED | facts, missing_key=None)
    assert (stands["state"], stands["back_at"]) == (state, back_at)
