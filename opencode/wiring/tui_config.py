"""OpenCode 1's terminal loads plugins from a config of its own. This makes one for `run` that lists ours."""

import hashlib
import json
import os
import re
from pathlib import Path

from ...config.jsonc import read_jsonc
from ...config.paths import cache_dir, write_atomically
from ...core.errors import ConfigError
from ...core.jsonio import Json, as_list, as_object, dig
from . import files
from .addresses import PLUGIN_NAME
from .plan import PLUGIN_FOLDER

VARIABLE = "OPENCODE_TUI_CONFIG"
_RELATIVE_FILE = re.compile(r"\{file:(?![/~{]|[A-Za-z]:)")


def tui_variables() -> dict[str, str]:
    """Names a file that lists our plugin. It also holds all of any file that the user had named.

    OpenCode merges it with the global and the project's files. Nothing is set if `setup` has listed the plugin, or if
    a file cannot be read or written: the sidebar is not worth the user's theme and keys.
    """
    try:
        if json.dumps(PLUGIN_NAME) in json.dumps(files.read_merged(files.tui_files()).get("plugin")):
            return {}
        config = _named_by_user()
        config["plugin"] = [*as_list(config.get("plugin")), PLUGIN_FOLDER.as_uri()]
        content = json.dumps(config).encode()
        # Named by its content, so that two runs with different configs do not share one.
        file = cache_dir() / "tui" / f"{hashlib.sha256(content).hexdigest()[:16]}.json"
        write_atomically(file, content)
    except (ConfigError, OSError):
        return {}
    return {VARIABLE: str(file)}


def _named_by_user() -> Json:
    """What the user's own variable names, with its relative paths made to hold from any folder."""
    file = Path(os.environ.get(VARIABLE, "")).absolute()
    if not file.is_file():
        return {}
    folder = file.parent
    reference = "{file:" + json.dumps(f"{folder}/")[1:-1]
    config = as_object(json.loads(_RELATIVE_FILE.sub(lambda _: reference, json.dumps(read_jsonc(file)))))
    config = as_object(config.pop("tui", None)) | config  # OpenCode accepts the settings under this key too
    config["plugin"] = [_anchored_plugin(entry, folder) for entry in as_list(config.get("plugin"))]
    sounds = as_object(dig(config, "attention.sounds"))
    for name, sound in sounds.items():
        if isinstance(sound, str) and sound.strip() and not sound.startswith(("file:", "{")):
            sounds[name] = str(folder / sound.strip())
    return config


def _anchored_plugin(entry: object, folder: Path) -> object:
    """An entry is a name, or a list of a name and its options."""
    if isinstance(entry, str) and entry.startswith("."):
        return str(folder / entry)
    pair = as_list(entry)
    if pair:
        return [_anchored_plugin(pair[0], folder), *pair[1:]]
    return entry
