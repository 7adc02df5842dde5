"""The optional subagents, as the Markdown files that both versions of OpenCode load."""

from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ...config.paths import PACKAGE
from ...config.shipped import read_shipped
from ...core.jsonio import Json, as_object
from ..requests.tools import REFUSED_CALL
from ..wiring.files import config_dir
from .read_only import allow_list, rules_for


def agent_files() -> dict[Path, str]:
    data = as_object(read_shipped(PACKAGE / "opencode" / "install" / "agents.yml"))
    return {config_dir() / "agents" / f"{name}.md": _markdown(agent, data) for name, agent in data["agents"].items()}


def _markdown(agent: Json, shared: Json) -> str:
    # Without the last tool, OpenCode 1 hides the reason for a call that the proxy refused.
    permission: Json = {"*": "deny", **shared["tools"], REFUSED_CALL: "allow"}
    if "other_commands" in agent:
        read_only = rules_for(allow_list()["commands"], otherwise=agent["other_commands"])
        permission["bash"] = {
            "*": agent["other_commands"],
            **{rule.pattern: rule.effect for rule in read_only},
            **{f"{command} *": "allow" for command in agent.get("commands", ())},
            **dict.fromkeys(shared["writing_patterns"], "deny"),
        }
    front = {"description": agent["description"], "mode": "subagent", "steps": agent["steps"], "permission": permission}
    yaml: Any = YAML()
    yaml.width = 120
    stream = StringIO()
    yaml.dump(front, stream)
    return f"---\n{stream.getvalue()}---\n{agent['prompt']}\n"
