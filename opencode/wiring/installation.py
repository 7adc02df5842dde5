"""Tells the plugin how to run this tokenweir: `run` does so in a variable, and `setup` in a file beside the plugin."""

import hashlib
import json
from pathlib import Path

from ...config.jsonc import read_jsonc
from ...config.paths import data_dir, portable_name
from ...config.processes import own_command
from ...core.errors import ConfigError
from ...core.jsonio import dig
from . import files
from .addresses import PLUGIN_NAME
from .plan import PLUGIN_FOLDER

VARIABLE = "TOKENWEIR_INSTALLATION"
FILE_NAME = "installation.json"


def describe_installation(config_file: Path | None = None) -> str:
    """The JSON that the plugin's installation.js reads. `config_file` is the one that `--config` named."""
    variables: dict[str, str] = {}
    if config_file:
        variables["TOKENWEIR_CONFIG"] = portable_name(config_file.absolute())
    python, *arguments = own_command()
    command = [portable_name(Path(python)), *arguments]
    jobs_folder = portable_name(data_dir() / "jobs")
    return json.dumps(
        {"command": command, "jobsFolder": jobs_folder, "variables": variables, "plugin": plugin_digest()}
    )


def plugin_digest() -> str:
    """Tells one version of the plugin's files from another."""
    shipped = sorted(file for file in PLUGIN_FOLDER.glob("*") if file.is_file())
    return hashlib.sha256(b"".join(file.read_bytes() for file in shipped)).hexdigest()[:16]


def copy_file() -> Path:
    """Where `setup` describes the installation to its copy of the plugin."""
    return files.config_dir() / PLUGIN_NAME / FILE_NAME


def has_current_copy() -> bool:
    """Whether `setup` has copied the plugin of this version of tokenweir."""
    try:
        return dig(read_jsonc(copy_file()), "plugin") == plugin_digest()
    except ConfigError:
        return False
