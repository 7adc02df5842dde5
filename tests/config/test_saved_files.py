"""Files as Windows and other editors save them read like clean ones, or are refused with the cause."""

import json

import pytest

from tests.support.fleets import GLM
from tokenweir.ab.tasks import load_tasks
from tokenweir.config.files import read_data
from tokenweir.config.loading import Sources
from tokenweir.config.paths import config_dir
from tokenweir.config.yaml_edit import edit_file, with_setting
from tokenweir.core.errors import ConfigError
from tokenweir.profiles.loading import load_profiles
from tokenweir.profiles.retention import RetentionTable

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be"]


def save(name, text, encoding="utf-8"):
    file = config_dir() / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode(encoding))
    return file


def profiles():
    return load_profiles(Sources().load(), Sources())


@pytest.mark.parametrize("name", ["tokenweir.yaml", "Tokenweir.yml", "TOKENWEIR.YAML"])
def test_settings_are_found_however_the_name_is_typed_and_backups_are_not(name):
    save(name, "spend: {day: 5}")
    save(f"{name}~", "spend: {day: 6}")
    save(f"{name}.bak", "spend: {day: 7}")
    assert Sources().load().spend.day == 5


@pytest.mark.parametrize("name", ["retention.yaml", "Retention.YML"])
def test_retention_is_found_however_the_name_is_typed(name):
    file = save(name, "- {provider: groq, class: may-train}")
    assert RetentionTable([config_dir()]).providers_named == [(file, "groq")]


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["tokenweir.yml", "tokenweir.yaml"], "only one can be read"), (["tokenweir.yml.txt"], "rename it")],
)
def test_an_unclear_name_is_refused(names, cause):
    for name in names:
        save(name, "port: 1")
    with pytest.raises(ConfigError, match=cause):
        Sources().load()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_profile_changes_the_shipped_one_in_any_encoding_and_letter_case(encoding):
    save(f"Profiles/{GLM.upper()}.JSON", '\ufeff{\r\n\t"Title": "Café", // mine\r\n}', encoding)
    assert profiles()[GLM].profile.title == "Café"


@pytest.mark.parametrize("name", ["coder.yml", "coder.YAML"])
def test_a_profile_may_be_written_in_yaml(name):
    save(f"profiles/{name}", "provider: ollama\nmodel: qwen3-coder:30b\n")
    assert profiles()["coder"].profile.model == "qwen3-coder:30b"


@pytest.mark.parametrize("copy", ["kit.json~", "kit.json.bak", ".#kit.json", ".history/kit_2026.json"])
def test_an_editors_copy_of_a_profile_is_passed_over(copy):
    save("profiles/kit.json", json.dumps({"id": "kit", "provider": "ollama", "model": "new"}))
    save(f"profiles/{copy}", json.dumps({"id": "kit", "provider": "ollama", "model": "old"}))
    assert profiles()["kit"].profile.model == "new"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yml", "port: 1\ndeny: [\u201cgit push\u201d]", "line 2: .*curly quotes"),
        ("a.yml", "deny: [\u2018a, b\u2019]", "curly quotes"),
        ("a.yml", "\u201eport\u201c: 1", "curly quotes"),
        ("a.yml", "providers:\n  groq:\n\u00a0\u00a0\u00a0\u00a0spend: {day: 1}", "line 3: .*no-break space"),
        ("a.yml", "port:\u00a01\nhost: a", "line 1 has a no-break space"),
        ("a.yml", "spend:\n\tday: 1", "line 2: .*a tab; use spaces"),
        ("a.yml", 'keep: "C:\\Users\\me"', "use single quotes"),
        ("a.yml", "```yaml\nport: 1\n```", "remove any ``` lines"),
        ("a.json", "{\u201cid\u201d: 1}", "column 2: .*curly quotes"),
        ("a.json", '{"id": "C:\\Users"}', "a backslash begins an escape"),
    ],
)
def test_a_slip_of_typing_is_named(name, text, cause):
    with pytest.raises(ConfigError, match=cause):
        read_data(save(name, text))


@pytest.mark.parametrize("typed", ["\u201cSave\u201d is broken", "Fix \u201cSave\u201d", "'\u201cSave\u201d'"])
def test_curly_quotes_inside_a_text_stay(typed):
    assert read_data(save("a.yml", f"prompt: {typed}")) == {"prompt": typed.strip("'")}


@pytest.mark.parametrize("name", ["a.yml", "a.json"])
def test_latin_1_is_refused_rather_than_guessed(name):
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        read_data(save(name, '{"title": "Café"}', "latin-1"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_edit_keeps_the_encoding_and_line_endings(encoding):
    before = "\ufeff# café\r\nLogins:\r\n  - copilot"
    file = save("tokenweir.yml", before, encoding)
    edit_file(file, lambda text: with_setting(text, ["logins"], ["chatgpt"]))
    assert file.read_bytes() == f"{before}\r\n  - chatgpt".encode(encoding)


def test_the_keys_of_a_task_file_may_have_any_letter_case():
    file = save("tasks.yml", "Tasks:\n- {Name: a, PROMPT: b, Grade: c, gradeSeconds: 0}")
    with pytest.raises(ConfigError, match="task 1: `grade_seconds`: Input should be greater than 0"):
        load_tasks(file)
