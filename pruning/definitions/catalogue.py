"""The tools of large MCP servers, which are listed by name and one line until they are needed."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from textwrap import shorten

from ...core.jsonio import Json, as_text, dumps
from ...dialects.parts import Part
from ...dialects.request_format import RequestFormat
from ...dialects.tokens import text_tokens
from ...opencode.requests import tools

FOLDER = ".tokenweir/tools/"
FEWEST_TOOLS = 5  # fewer that share a prefix may be the client's own, or a plugin's
SMALLEST_SERVER = 1500  # tokens; a smaller one saves too little to risk the cache for
LINE_WIDTH = 80

_HEADING = (
    "More tools are available, but not loaded yet. "
    f"Before you call one, load it: use this tool to read {FOLDER}NAME (just that path)."
)
_LOADED = "The tool is loaded, with the others of its server. Call it like any other tool. Its definition:"
_UNKNOWN = "No tool has that name. Use a name exactly as the description of `read` lists it."
_LOOK_UP = re.compile(r"(?:^|[/\\])\.tokenweir[/\\]+tools(?:[/\\]+([^/\\]*))?$")
_SENTENCE_END = re.compile(r"\.\s|\n")


@dataclass(frozen=True, slots=True)
class Listed:
    """A tool of the catalogue."""

    server: str
    line: str
    definition: str


@dataclass(frozen=True, slots=True)
class Catalogue:
    """The tools that need not be declared from the start, by name."""

    listed: dict[str, Listed] = field(default_factory=dict[str, Listed])

    def __hash__(self) -> int:
        return hash(tuple(self.listed))

    def server_needed_by(self, call: Part) -> str | None:
        """The server of the listed tool that this call looks up, or uses."""
        listed = self.listed.get(name_looked_up(call) or call.name)
        if listed is None:
            return None
        return listed.server

    def servers_named_in(self, text: str) -> set[str]:
        servers = {listed.server for listed in self.listed.values()}
        lowered = text.lower()
        return {server for server in servers if re.search(rf"\b{re.escape(server.lower())}(?![a-z])", lowered)}

    def names_outside(self, servers: Collection[str]) -> list[str]:
        return [name for name, listed in self.listed.items() if listed.server not in servers]

    def listing(self, names: list[str]) -> str:
        return "\n".join([_HEADING, *(self.listed[name].line for name in names)])

    def answer(self, result: Part) -> Part | None:
        """What the model gets in place of the client's "File not found". None if the call was no look-up."""
        name = name_looked_up(result.call) if result.call else None
        if name is None or tools.is_rejection(result.text):
            return None
        text = _UNKNOWN
        if name in self.listed:
            text = f"{_LOADED}\n{self.listed[name].definition}"
        if not tools.is_not_found(result.text):  # it may hold words of the user's, or of a plugin's
            text = f"{result.text}\n\n{text}"
        return replace(result, text=text, failed=result.failed and name not in self.listed)


def name_looked_up(call: Part) -> str | None:
    """None if the call is no `read` in the catalogue's folder."""
    if call.name != tools.READ or ".tokenweir" not in call.text:
        return None
    found = _LOOK_UP.search(tools.path_in(call.arguments).strip())
    if found is None:
        return None
    return found[1] or ""


def catalogue_of(definitions: list[Json], request: RequestFormat) -> Catalogue:
    """OpenCode names an MCP tool SERVER_TOOL, and nothing else in a request says where a tool comes from."""
    specs = [request.tool_spec(tool) for tool in definitions]
    if tools.READ not in [spec.get("name") for spec in specs]:
        return Catalogue()
    by_server: defaultdict[str, dict[str, Listed]] = defaultdict(dict)
    for spec in specs:
        name = as_text(spec.get("name"))
        server, _, own_name = name.partition("_")
        if server and own_name and request.schema_key(spec) in spec:
            by_server[server][name] = _listed(server, spec, request)
    listed: dict[str, Listed] = {}
    for own in by_server.values():
        if _is_large(own.values()):
            listed |= own
    return Catalogue(listed)


def _is_large(server: Collection[Listed]) -> bool:
    size = sum(text_tokens(tool.definition) for tool in server)
    return len(server) >= FEWEST_TOOLS and size >= SMALLEST_SERVER


def _listed(server: str, spec: Json, request: RequestFormat) -> Listed:
    description = as_text(spec.get("description"))
    first_sentence = _SENTENCE_END.split(description, maxsplit=1)[0]
    summary = shorten(first_sentence[: 2 * LINE_WIDTH], LINE_WIDTH, placeholder="...")
    if summary == "...":  # a script that has no spaces to break at
        summary = first_sentence[:LINE_WIDTH]
    definition = {"name": spec["name"], "description": description, "parameters": spec[request.schema_key(spec)]}
    return Listed(server, f"- {spec['name']}: {summary}", dumps(definition).decode())
