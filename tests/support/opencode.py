"""The real OpenCode, run offline in a scratch home on a scratch project."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from .scratch import clean_environment, write_files

VERSIONS = (1, 2)
CLIENTS = Path(os.environ.get("OPENCODE_CLIENTS") or Path(__file__).parents[2] / ".opencode-clients").resolve()
BINARIES = {
    1: CLIENTS / "v1/node_modules/opencode-ai/bin/opencode.exe",
    2: CLIENTS / "v2/node_modules/@opencode/cli/bin/opencode.exe",
}
_SDKS = {"chat": "@ai-sdk/openai-compatible", "responses": "@ai-sdk/openai", "messages": "@ai-sdk/anthropic"}
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE", "EXTERNAL_SKILLS")
# Version 2 would otherwise look for model servers on their usual local ports.
_NO_DISCOVERY = [f"-opencode.provider.{name}" for name in ("ollama", "lmstudio", "vllm", "claude-agent")]


def ripgrep():
    bundled = next(CLIENTS.glob("rg/node_modules/@vscode/ripgrep-*/bin/rg"), None)
    return shutil.which("rg") or bundled


def missing(version):
    if not BINARIES[version].exists():
        return f"OpenCode {version} is not installed in {CLIENTS}"
    return None if ripgrep() else f"rg is neither on PATH nor in {CLIENTS}"


class OpenCode:
    def __init__(self, version, folder, refuser):
        self.version, self.binary = version, BINARIES[version]
        self.home, self.project = folder / "home", folder / "project"
        self.env = clean_environment(self.home, refuser) | {f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF}
        self.env |= {"PATH": os.pathsep.join((self.env["PATH"], str(Path(ripgrep()).parent))), "NO_COLOR": "1"}
        self.env["PWD"] = str(self.project)
        self._path_key = "filePath" if version == 1 else "path"
        self.project.mkdir()
        if shutil.which("git"):
            subprocess.run(["git", "init", "-q"], cwd=self.project, env=self.env, check=True)
        if version == 1:
            self._pretend_plugin_library_is_installed()

    def run(self, prompt, base_url, model, dialect="chat", agent=None, config=None, args=(), timeout=180):
        """With no dialect, the built-in Zen provider is pointed at `base_url`, and for Gemini the built-in Google."""
        name, provider = "opencode", {"options": {"baseURL": base_url}}
        options = {"baseURL": base_url, "apiKey": "client-key"}
        if dialect == "gemini":
            # Told that the model reasons, version 1 would ask for `high` in every request.
            name, provider = "google", {"options": options, "models": {model: {}}}
        elif dialect:
            name, provider = (
                "proxy",
                {"npm": _SDKS[dialect], "options": options, "models": {model: {"reasoning": True}}},
            )
        settings = {"provider": {name: provider}, "model": f"{name}/{model}"}
        if dialect == "gemini":  # or titles go to one of Google's small models
            settings["small_model"] = settings["model"]
        settings |= config or {}
        flags = ["--agent", agent] if agent else []
        if self.version == 2:
            settings["plugins"] = [*_NO_DISCOVERY, *settings.get("plugins", ())]
            flags.append("--standalone")
        return subprocess.run(
            [self.binary, "run", *flags, *args, prompt],
            cwd=self.project,
            env=self.env | {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def read(self, path, **options):
        return "read", self._at(path) | options

    def edit(self, path, old, new):
        return "edit", self._at(path) | {"oldString": old, "newString": new}

    def write(self, path, text):
        return "write", self._at(path) | {"content": text}

    def shell(self, command):
        return "bash" if self.version == 1 else "shell", {"command": command}

    def subagent(self, agent, prompt):
        tool, key = ("task", "subagent_type") if self.version == 1 else ("subagent", "agent")
        return tool, {key: agent, "description": f"Ask {agent}", "prompt": prompt}

    def _at(self, path):
        return {self._path_key: str(self.project / path)}

    def _pretend_plugin_library_is_installed(self):
        """Version 1 would otherwise try to install it at each start."""
        folder = self.home / ".config/opencode"
        manifest = {"dependencies": {"@opencode-ai/plugin": "1.19.5"}}
        write_files(folder, {"package.json": manifest, "package-lock.json": {"packages": {"": manifest}}})
        (folder / "node_modules").mkdir()
