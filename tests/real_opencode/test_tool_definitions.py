"""Shorter tool definitions and MCP tools on demand, with the real OpenCode."""

import json
import re
import sys

import pytest

from tests.support import mcp_server
from tests.support.provider import Say
from tests.support.requests import DIALECTS

pytestmark = pytest.mark.full

WAREHOUSE = {"mcp": {"warehouse": {"type": "local", "command": [sys.executable, mcp_server.__file__]}}}
COUNT = "warehouse_count_aisle_3"


def lean(provider, dialect):
    return {
        "prune": {"mode": "lean"},
        "providers": {"lab": {"base_url": provider.url, "dialect": dialect}},
        "profiles": {"coder": {"provider": "lab", "model": "coder"}},
    }


def declared(received):
    return received.declared


def steps_of(provider):
    return [received for received in provider.requests if received.dialect and not received.is_title]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_listed_mcp_tool_is_looked_up_and_then_called(dialect, opencode, provider, start_proxy):
    client, proxy = opencode(1), start_proxy(lean(provider, dialect))

    def model(received):
        if received.is_title or len(received.results) > 1:
            return Say("Done.")
        if COUNT in declared(received):
            return Say(calls=[(COUNT, {"item": "lamps"})])
        listing = declared(received)["read"]["description"]
        name = re.search(r"- (\w+): Counts an item in aisle 3\n", listing)[1]
        return Say(calls=[("read", {"filePath": re.search(r"\S+/NAME", listing)[0].replace("NAME", name)})])

    provider.script = model
    run = client.run("Count the lamps", f"{proxy.url}/v1", "coder", dialect, config=WAREHOUSE)

    assert run.returncode == 0, run.stdout + run.stderr
    first, second, third = steps_of(provider)
    assert not [name for name in declared(first) if name.startswith("warehouse")]
    assert len(declared(second)) == len(declared(first)) + mcp_server.AISLES
    assert third.body["tools"] == second.body["tools"]
    definition, count = third.results
    assert json.loads(definition.split("\n")[1])["name"] == COUNT
    assert count.strip() == "count_aisle_3 found 7 of lamps"


@pytest.mark.parametrize(("version", "most"), [(1, 0.55), (2, 0.85)])
def test_opencodes_own_tools_shrink_and_keep_their_parameters_and_agents(
    version, most, opencode, provider, start_proxy
):
    client, proxy = opencode(version), start_proxy(lean(provider, "chat"))
    provider.script = lambda received: Say("Done.")
    config = {"agent": {"auditor": {"mode": "subagent", "description": "Audits the books."}}}

    client.run("Hello", provider.url, "coder", config=config)
    client.run("Hello", f"{proxy.url}/v1", "coder", config=config)

    whole, short = map(declared, steps_of(provider))
    assert len(json.dumps(short)) < most * len(json.dumps(whole))
    assert "auditor: Audits the books." in json.dumps(short)
    assert parameters(short) == parameters(whole)


def parameters(tools):
    schemas = {name: spec["parameters"] for name, spec in tools.items()}
    return {name: (list(schema["properties"]), schema["required"]) for name, schema in schemas.items()}
