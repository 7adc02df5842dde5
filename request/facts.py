"""One request, read and identified."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ..dialects.conversation import Conversation
from ..dialects.dialect import Dialect
from ..opencode.requests.identity import Identity
from ..opencode.requests.prompts import is_user_speech
from ..profiles.providers import Provider
from ..profiles.route import Route
from ..store.records import NO_CHOICES, Choices, Pin
from .analyses import Analyses
from .session import SessionView


@dataclass(frozen=True)
class RequestFacts:
    """All that a decision may know of a request. The same facts and settings give the same decision."""

    analyses: Analyses
    identity: Identity
    session: SessionView  # as it stood when the request arrived
    named: Route | None  # None: the request asks for `auto`
    role_route: Route | None = None  # where the `roles` setting sends this role
    addressee: Provider | None = None  # the provider in its URL
    choices: Choices = NO_CHOICES  # those that hold for this request

    @property
    def conversation(self) -> Conversation:
        return self.analyses.conversation

    @property
    def asked_for(self) -> str:
        """The id of the named route, or the `auto` name."""
        if self.named:
            return self.named.id
        return self.conversation.model

    def dialect_for(self, route: Route) -> Dialect:
        """The dialect that a route's settings choose for this request."""
        named_provider = self.named.provider if self.named else None
        from_elsewhere = route.provider not in (self.addressee, named_provider)
        return route.dialect_for(self.conversation.dialect, from_elsewhere)

    @property
    def has_login(self) -> bool:
        """Whether it came with the token of one of OpenCode's logins."""
        return self.named is not None and self.named.provider.is_login

    @property
    def pin_name(self) -> str:
        """A session has one pin for each model that it asks for, and for each route that a role sends it to."""
        if self.role_route:
            return f"{self.asked_for}>{self.role_route.id}"
        return self.asked_for

    @cached_property
    def pin(self) -> Pin | None:
        return self.session.pin(self.pin_name)

    @property
    def pinned_route(self) -> str | None:
        """The id of the route that wrote the history so far. With no pin, that is taken to be the named one."""
        if self.pin:
            return self.pin.route
        if self.named:
            return self.named.id
        return None

    @cached_property
    def has_replies(self) -> bool:
        return any(item.by_model for item in self.conversation.items)

    @property
    def opens_turn(self) -> bool:
        """Whether the user has spoken since the model last did."""
        unanswered = takewhile(lambda part: not part.by_model, reversed(self.conversation.parts))
        return any(is_user_speech(part) for part in unanswered)

    @property
    def can_compact(self) -> bool:
        """Whether an overflow error would make the client shorten its history."""
        return self.identity.from_opencode and self.has_replies and not self.session.told_to_compact

    @property
    def is_compaction(self) -> bool:
        return self.identity.role == "compaction"

    @property
    def extends_last_request(self) -> bool:
        """Whether this is a compaction that repeats the session's last request, as OpenCode 2's does."""
        return self.is_compaction and self.has_replies

    @property
    def working_role(self) -> str:
        """The role whose budget, effort, notes and tools apply.

        A compaction that extends the last request takes the session's role, since any difference would lose the cache.
        """
        if self.extends_last_request:
            return self.session.role
        return self.identity.role
