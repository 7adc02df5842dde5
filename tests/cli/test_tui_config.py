"""How OpenCode 1's terminal is told to load the plugin."""

from pathlib import Path

from tests.support.scratch import write_files
from tokenweir.config.jsonc import read_jsonc
from tokenweir.opencode.wiring.plan import PLUGIN_FOLDER
from tokenweir.opencode.wiring.tui_config import VARIABLE, tui_variables

USERS_OWN = """\ufeff// Mine.
{
  "theme": "{file:theme.txt}",
  "keybinds": {"leader": "{env:LEADER}"},
  "attention": {"sounds": {"done": "ding.wav"}},
  "plugin": ["by-name", "./near.js", ["../far.js", {"key": "{file:~/key}"}]],
}"""


def test_a_file_that_the_user_named_keeps_its_meaning(tmp_path, monkeypatch):
    write_files(tmp_path, {"mine.jsonc": USERS_OWN})
    monkeypatch.setenv(VARIABLE, str(tmp_path / "mine.jsonc"))
    assert read_jsonc(Path(tui_variables()[VARIABLE])) == {
        "theme": f"{{file:{tmp_path}/theme.txt}}",
        "keybinds": {"leader": "{env:LEADER}"},
        "attention": {"sounds": {"done": f"{tmp_path}/ding.wav"}},
        "plugin": [
            "by-name",
            f"{tmp_path}/near.js",
            [f"{tmp_path}/../far.js", {"key": "{file:~/key}"}],
            PLUGIN_FOLDER.as_uri(),
        ],
    }


def test_a_named_file_that_cannot_be_read_is_left_to_opencode(tmp_path, monkeypatch):
    write_files(tmp_path, {"mine.jsonc": "{oops"})
    monkeypatch.setenv(VARIABLE, str(tmp_path / "mine.jsonc"))
    assert tui_variables() == {}


def test_the_plugin_is_not_listed_twice(home):
    write_files(home, {".config/opencode/tui.jsonc": {"plugin": [["./tokenweir-plugin", {}]]}})
    assert tui_variables() == {}
