"""The sidebar's block and the dialog, in the real terminal of both versions."""

import pytest

from tests.real_opencode.test_plugin import each_version, first_is_spent, lab
from tests.support.launch import Launcher
from tests.support.terminal import needs_tmux, terminal


@pytest.mark.full
@needs_tmux
@each_version
def test_the_sidebar_names_who_answers_and_a_long_answer_gets_a_dialog(version, opencode, provider, tmp_path):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.configure(lab(provider) | {"token": "sesame"})
    launcher.global_config({"model": "tokenweir/first"})
    provider.script = first_is_spent

    with terminal(launcher, tmp_path) as screen:
        screen.showing("first")
        screen.say("hello there")
        assert "first is back in" in screen.showing("instead of first")
        screen.say("/weir help")
        screen.showing("esc close")
        screen.press("Escape")
        screen.showing("Sent ~")
        screen.showing("Spent: $0")  # a server on this machine costs nothing
