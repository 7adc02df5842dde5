"""Which of a reply's tool calls may run."""

from ..dialects.call_gate import Judge
from ..dialects.events import Call
from ..dialects.parts import Edits
from ..opencode import tools
from ..pruning.stubs import copied_stub


def judge_for(edits: Edits, marks: list[tuple[str, str]]) -> Judge | None:
    def replacement(call: Call) -> Call | None:
        if (reason := copied_stub(call.arguments, edits)) is None:
            return None
        marks.append(("guard", "vetoed a call that would have written a stub into a file"))
        return tools.refusal(call, reason)

    return Judge(lambda name: name.lower() in tools.EDITORS | tools.SHELLS, replacement) if edits else None
