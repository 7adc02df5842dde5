"""Analyses that read a history from the start, and need read only what was added since."""

from abc import ABC, abstractmethod
from typing import Self

from .parts import Part


class Fold(ABC):
    """The state after `follow` depends on the parts alone, so a kept fold is only ever a shortcut."""

    def __init__(self) -> None:
        self.parts: list[Part] = []

    def leads_to(self, parts: list[Part]) -> bool:
        return parts[: len(self.parts)] == self.parts

    def follow(self, parts: list[Part]) -> Self:
        start, self.parts = len(self.parts), parts
        for position in range(start, len(parts)):
            self.add(position, parts[position])
        return self

    @abstractmethod
    def add(self, position: int, part: Part) -> None: ...
