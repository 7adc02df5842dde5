"""Messages give their units, and advice that their reader can follow."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from tokenweir.ab.comparison import COST
from tokenweir.cli.main import app
from tokenweir.cli.unpruned import not_sent, watched_line, worth
from tokenweir.client.waiting import showing_notices
from tokenweir.config.loading import Sources
from tokenweir.core.errors import ConfigError, TokenweirError
from tokenweir.jobs.workflows.casting import agent_named
from tokenweir.opencode.sessions.driver import Agent
from tokenweir.routing.floor import training_notice
from tokenweir.snapshot.snapshot import load_snapshot


def test_a_loss_is_not_worded_as_a_negative_saving():
    assert not_sent(-36, 900) == "about 36 more input tokens sent than without tokenweir"
    assert "a loss of 4 tokens" in worth(-4)


def test_what_watching_found_has_a_unit():
    watched = {"requests": 2, "tokens_not_sent": 90_000, "tokens_before": 200_000, "tokens_saved": 74_319}
    assert "worth 74,319 full-price tokens" in watched_line(watched)


@pytest.mark.parametrize(("cost", "shown"), [(0, "$0"), (0.00002, "<$0.0001"), (12.3, "$12.30")])
def test_ab_writes_money_as_the_rest_does(cost, shown):
    assert COST.form(cost) == shown


@pytest.mark.parametrize("args", [["status", "--config", "~nosuchuser/a.yml"], ["ab", "tasks.yml"]], ids=" ".join)
def test_the_home_of_an_unknown_user_is_named_in_an_error(args, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tasks.yml").write_text("tasks: [{name: a, prompt: b, grade: c, repository: ~nosuchuser}]")
    with pytest.raises(TokenweirError, match="~nosuchuser"):
        CliRunner().invoke(app, args, catch_exceptions=False)


def test_hidden_agents_are_not_offered():
    with pytest.raises(ConfigError, match="build") as error:
        agent_named("zzz", [Agent("build"), Agent("title", hidden=True)], "step `a`")
    assert "title" not in str(error.value)


def test_a_free_plan_that_is_too_small_is_named():
    assert "8,000 tokens a minute" in CliRunner().invoke(app, ["fallback", "add", "groq", "--yes"]).stdout


def test_a_subscriber_is_not_told_to_pick_auto():
    registry = load_snapshot(Sources(flags={"logins": ["chatgpt"]})).registry
    login = registry.logins["login:chatgpt"]
    notice = training_notice(registry.for_model(login, "m"), registry.settings.privacy)
    assert "turn training off" in notice
    assert "`auto`" not in notice


def test_the_plugins_last_notice_is_not_lost():
    said = []
    with showing_notices(said.append) as file:
        Path(file).write_text("a hook failed\n")
    assert said == ["a hook failed"]
