"""Who is asking: the session, and the agent's role in it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...core.jsonio import as_text
from ...dialects.conversation import Conversation
from ...dialects.fold import Fold
from ...dialects.parts import Kind, Part
from . import prompts

ROLE_HEADER = "x-tokenweir-role"
EFFORT_ORIGIN_HEADER = "x-tokenweir-effort"  # who picked the effort: `user`, or `default` for OpenCode
CLIENT_HEADER_PREFIX = "x-opencode-"
ZEN_SESSION_HEADER = "x-opencode-session"  # OpenCode 1 sends it only to providers named opencode*
SIDE_ROLES = ("title", "compaction")
_SESSION_HEADERS = ("x-opencode-session-id", "x-session-id", "x-session-affinity", ZEN_SESSION_HEADER)
_PARENT_HEADERS = ("x-opencode-parent-session-id", "x-parent-session-id")
_UNSAFE = re.compile(r"[^\w.:@/+ -]", re.ASCII)


@dataclass(frozen=True, slots=True)
class Identity:
    """Whose request this is: its session, and the role that it plays there."""

    session: str
    parent: str | None
    role: str
    from_opencode: bool
    effort_filled_in: bool  # by OpenCode, as the plugin reports, and not picked by the user

    @property
    def is_side_call(self) -> bool:
        return self.role in SIDE_ROLES


class SessionOpening(Fold):
    """How the session opened, and whether it is in plan mode.

    OpenCode 1 says so on each turn, OpenCode 2 once per switch.
    """

    def __init__(self) -> None:
        super().__init__()
        self._switched_on = self._for_this_turn = False
        self.first_words = ""
        self.opens_with_media = False
        self._answered = False

    @property
    def planning(self) -> bool:
        return self._switched_on or self._for_this_turn

    def add(self, position: int, part: Part) -> None:
        self._answered = self._answered or part.by_model
        self.opens_with_media = self.opens_with_media or (part.kind is Kind.MEDIA and not self._answered)
        if part.kind is not Kind.USER:
            return
        if part.text.startswith(prompts.PLAN_FOR_THIS_TURN):
            self._for_this_turn = True
        elif part.text.startswith((prompts.PLAN_BEGINS, prompts.PLAN_ENDS)):
            self._switched_on = part.text.startswith(prompts.PLAN_BEGINS)
        elif prompts.is_user_speech(part):
            self._for_this_turn = False
            self.first_words = self.first_words or part.text


def named_session(headers: Mapping[str, str]) -> str | None:
    return _first(headers, _SESSION_HEADERS)


def named_parent(headers: Mapping[str, str]) -> str | None:
    return _first(headers, _PARENT_HEADERS)


def identify(headers: Mapping[str, str], conversation: Conversation, modes: SessionOpening) -> Identity:
    parent = named_parent(headers)
    session = named_session(headers)
    if session is None:
        opening = as_text(conversation.fields.get("prompt_cache_key")) or conversation.system + modes.first_words
        session = "anon_" + hashlib.sha256(opening.encode(errors="replace")).hexdigest()[:16]
    role = _label(headers.get(ROLE_HEADER, ""), 64).lower() or _recognise(conversation, modes, parent)
    from_opencode = any(name.startswith(CLIENT_HEADER_PREFIX) for name in headers)
    return Identity(session, parent, role, from_opencode, headers.get(EFFORT_ORIGIN_HEADER) == "default")


def _recognise(conversation: Conversation, modes: SessionOpening, parent: str | None) -> str:
    last = conversation.parts[-1] if conversation.parts else None
    if last and last.kind is Kind.USER and last.text.startswith(prompts.COMPACTION_ASKS):
        return "compaction"
    for opening, role in prompts.SYSTEM_ROLES.items():
        if conversation.system.startswith(opening):
            return role
    if modes.planning:
        return "plan"
    if parent or modes.first_words.startswith(prompts.SUBAGENT_OPENING):
        return "subagent"
    return "build"


def _first(headers: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    return next((_label(headers[name], 128) for name in names if headers.get(name)), None)


def _label(text: str, longest: int) -> str:
    return _UNSAFE.sub("_", text.strip()[:longest])
