"""Tells the plugin how to run this tokenweir: `run` does so in a variable, and `setup` in a file beside the plugin."""

import json
import sys
from pathlib import Path

from ...config.paths import data_dir, portable_name

VARIABLE = "TOKENWEIR_INSTALLATION"
FILE_NAME = "installation.json"


def describe_installation(config_file: Path | None = None) -> str:
    """The JSON that the plugin's installation.js reads. `config_file` is the one that `--config` named."""
    variables: dict[str, str] = {}
    if config_file:
        variables["TOKENWEIR_CONFIG"] = str(config_file.absolute())
    # -P: a project's own `tokenweir` folder must not be imported in place of the package.
    command = [portable_name(Path(sys.executable)), "-P", "-m", "tokenweir.cli.main"]
    return json.dumps({"command": command, "jobsFolder": portable_name(data_dir() / "jobs"), "variables": variables})
