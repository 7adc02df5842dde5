"""Which results the model is still working from."""

import re
from dataclasses import dataclass

from ..dialects.parts import Part
from ..opencode import tools

_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]*\w\.[A-Za-z]\w{0,5}\b")


@dataclass(frozen=True, slots=True)
class Patience:
    """How many steps a mode waits before it gives up on a result."""

    any_result: int
    file_in_use: int


PATIENCE = {"balanced": Patience(2, 12), "lean": Patience(1, 2)}


class Interest:
    def __init__(self, mode: str) -> None:
        self._patience = PATIENCE[mode]
        self._touched: dict[str, int] = {}

    def note_call(self, call: Part, step: int) -> None:
        self._touched |= dict.fromkeys(self._files(call), step)

    def subject(self, result: Part) -> list[str]:
        return self._files(result.call) if result.call else []

    def holds(self, subject: list[str], born: int, tokens: int, step: int) -> bool:
        if step - born < self._patience.any_result:
            return True
        return any(step - self._touched[name] < self._patience.file_in_use for name in subject)

    @staticmethod
    def _files(call: Part) -> list[str]:
        return _FILE_NAME.findall(
            " ".join(tools.edited_paths(call.arguments)) or tools.command_in(call.arguments)[:2000]
        )
