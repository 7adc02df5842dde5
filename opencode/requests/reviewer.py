"""How the `reviewer` agent is called through OpenCode's own tool for subagents."""

from ...core.jsonio import dumps
from ...dialects.conversation import Conversation
from ...dialects.events import Call
from ...dialects.parts import Part

AGENT = "reviewer"
AFTER_REVIEW = (
    "[tokenweir] This review was started for you, and there will be no second one in this turn. "
    "Fix the findings that are real, and say which you reject. If it found nothing or failed, say so in one line. "
    "The user has already seen your answer."
)
_DESCRIPTION = "Review this turn (tokenweir)"
_AGENT_PARAMETERS = {"task": "subagent_type", "subagent": "agent"}  # OpenCode 1's tool, and OpenCode 2's
_LISTED = rb"\n- reviewer:"  # in the tool's description, as JSON
_MOST_PATHS = 50


def tool_that_calls_it(conversation: Conversation) -> str | None:
    """The request's tool for subagents, if that lists the reviewer. OpenCode omits an agent that is denied."""
    request = conversation.dialect.request
    if request.option(conversation.fields, request.tool_choice_field) == request.no_tool_choice:
        return None
    for name, tool in zip(conversation.tool_names, request.tools(conversation.fields), strict=True):
        if name in _AGENT_PARAMETERS and _LISTED in dumps(tool):
            return name
    return None


def review_call(call_id: str, tool: str, request: str, paths: list[str]) -> Call:
    """The call that has the reviewer look at `paths`, which were changed to meet the user's `request`."""
    listed = [f"- {path}" for path in paths[:_MOST_PATHS]]
    if len(paths) > _MOST_PATHS:
        listed.append(f"- and {len(paths) - _MOST_PATHS} more")
    prompt = "\n".join(["Review the changes to these paths. `git diff` omits new files, so read those.", *listed])
    if request:
        prompt += f"\n\nThey were made for this request, which is not yours to carry out:\n{request}"
    arguments = {"description": _DESCRIPTION, _AGENT_PARAMETERS[tool]: AGENT, "prompt": prompt}
    return Call(call_id, tool, dumps(arguments).decode())


def is_our_call(call: Part) -> bool:
    return call.name in _AGENT_PARAMETERS and call.arguments.get("description") == _DESCRIPTION
