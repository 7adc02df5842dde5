"""A data folder for one run's OpenCode. It holds the user's keys, and none of their history."""

import json
import subprocess
from pathlib import Path

from ..config.paths import write_atomically
from ..core.errors import TokenweirError
from ..core.jsonio import Json, present
from ..opencode.launch import Launch
from ..opencode.wiring import files

_IMPORT_PATIENCE = 120  # seconds


def with_fresh_data(launch: Launch, variables: dict[str, str], folder: Path) -> dict[str, str]:
    """Fills the folder, and returns the environment with OpenCode pointed at it.

    OAuth logins stay out: refreshing a copy could end the user's own, and such providers do not use the proxy.
    """
    data = folder / "data" / "opencode"
    data.mkdir(parents=True)
    variables = variables | {
        "XDG_DATA_HOME": str(data.parent),
        "XDG_STATE_HOME": str(folder / "state"),
        "OPENCODE_DB": str(data / "opencode.db"),
    }
    logins = files.logins()
    keys = {name: present(key=key, metadata=logins[name].get("metadata")) for name, key in files.stored_keys().items()}
    if launch.version == 1:
        others = {name: login for name, login in logins.items() if login.get("type") != "oauth"}
        as_stored = others | {name: key | {"type": "api"} for name, key in keys.items()}
        write_atomically(data / "auth.json", json.dumps(as_stored).encode())
    elif keys:
        _import_keys(launch, keys, variables, folder)
    return variables


def _import_keys(launch: Launch, keys: dict[str, Json], variables: dict[str, str], folder: Path) -> None:
    """OpenCode 2 keeps keys in its database, and a new one does not take them from auth.json."""
    credentials = [
        {"id": f"cred_{name}", "integrationID": name, "label": name, "value": key | {"type": "key"}, "active": True}
        for name, key in keys.items()
    ]
    try:
        subprocess.run(
            [launch.program, "auth", "import", "--standalone"],
            input=json.dumps(credentials).encode(),
            cwd=folder,
            env=variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # its complaint could quote a key
            timeout=_IMPORT_PATIENCE,
            check=True,
        )
    except subprocess.SubprocessError:
        raise TokenweirError(
            "`opencode auth import` failed, so the run would lack your keys; check them with `opencode auth list`"
        ) from None
