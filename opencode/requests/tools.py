"""OpenCode's tools, in both versions. Other agents' names for the same tools are listed beside them."""

import re

from ...core.jsonio import Json, as_text, dumps
from ...dialects.events import Call
from ...dialects.parts import Part

READ = "read"
WRITE = "write"
SHELLS = frozenset({"bash", "shell", "shell_command", "exec_command"})
READS_RUNNING_COMMAND = "write_stdin"  # not OpenCode's; it gives the rest of a slow command's output
EDITORS = frozenset({"edit", "write", "patch", "apply_patch", "multiedit"})
TODO_LISTS = frozenset({"todowrite", "todoread", "update_plan"})
STATES_A_PLAN = frozenset({"exitplanmode", "taskcreate"})  # other agents'; the plan is in the call
# Their results are instructions, the user's own words, or work that cannot be had again.
_IRREPLACEABLE = frozenset({"skill", "question", "askuserquestion", "task", "subagent"})
# The user can reject any call with a message, which becomes its result.
_REJECTIONS = ("The user rejected permission to use this specific tool call", '{"error":{"type":"permission.rejected"')

_NO_MATCH = re.compile(r"Could not find|verification failed|Failed to find|not found in file")
_PLANNING_TOOLS = ("todo", "plan", "taskcreate", "taskupdate")  # parts of their names
_NOT_FOUND = re.compile(
    r"File not found: [^\n]*(?:\n\nDid you mean one of these\?(?:\n[^\n]+)*)?\s*"
    r'|\{"error":\{"type":"[\w.]+","message":"File not found: [^"]*"\},"content":\[\]\}'
)

# Neither version runs a call to this name, and both send its arguments back.
REFUSED_CALL = "invalid"
REFUSAL_PREFIX = "tokenweir: "

_INSTRUCTIONS = "<system-reminder>\nInstructions from: "
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)


def tool_of(result: Part) -> str:
    if not result.call:
        return ""
    return result.call.name.lower()


def is_irreplaceable(tool: str, result_text: str) -> bool:
    return tool in _IRREPLACEABLE or is_rejection(result_text)


def is_rejection(result_text: str) -> bool:
    return result_text.startswith(_REJECTIONS)


def is_not_found(result_text: str) -> bool:
    """Whether a result is `read`'s error for a missing file, and nothing more."""
    return bool(_NOT_FOUND.fullmatch(result_text))


def is_planning_tool(tool: str) -> bool:
    return any(word in tool for word in _PLANNING_TOOLS)


def path_in(arguments: Json) -> str:
    return as_text(arguments.get("filePath") or arguments.get("path") or arguments.get("file_path"))


def command_in(arguments: Json) -> str:
    return as_text(arguments.get("command") or arguments.get("cmd"))


def command_of(result: Part) -> str:
    """The command whose output this is. Empty for other results."""
    if result.call is None:
        return ""
    if tool_of(result) == READS_RUNNING_COMMAND:
        return READS_RUNNING_COMMAND
    return command_in(result.call.arguments)


def edit_did_not_match(result: Part) -> bool:
    """Whether an edit failed because the file does not hold the text that it quoted."""
    return tool_of(result) in EDITORS and bool(_NO_MATCH.search(result.text[:300]))


def patch_in(arguments: Json) -> str:
    return as_text(arguments.get("patchText") or arguments.get("input"))


def edited_paths(arguments: Json) -> list[str]:
    if path := path_in(arguments):
        return [path]
    return _PATCHED_FILE.findall(patch_in(arguments))


def instructions_in(result_text: str) -> str:
    """The project instructions that OpenCode 1 appends to a result, once."""
    start = result_text.find(_INSTRUCTIONS)
    if start >= 0:
        return result_text[start:]
    return ""


def refusal(call: Call, reason: str) -> Call:
    return Call(call.call_id, REFUSED_CALL, dumps({"tool": call.name, "error": REFUSAL_PREFIX + reason}).decode())


def refusal_reason(call: Part) -> str:
    """Why tokenweir refused a call in the history; empty for any other call."""
    reason = as_text(call.arguments.get("error")) if call.name == REFUSED_CALL else ""
    if reason.startswith(REFUSAL_PREFIX):
        return reason
    return ""
