"""The tree of places where time is spent: lines, the steps of a Compose, and decoding."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Literal, Optional

from . import places

Kind = Literal["own", "library", "step", "decode"]


@dataclass(eq=False)
class Spot:
    kind: Kind
    where: str = ""
    text: str = ""
    function: str = ""
    parent: Optional["Spot"] = None
    children: dict[Hashable, "Spot"] = field(default_factory=dict, repr=False)
    seconds: float = 0.0  # here, and in no child
    hits: int = 0
    given: str = ""  # what goes into a step

    def child(self, kind: Kind, where: str, text: str = "") -> "Spot":
        if (where, text) not in self.children:
            self.children[where, text] = Spot(kind, where, text, parent=self)
        return self.children[where, text]

    def line(self, frame: FrameType, kind: Kind) -> "Spot":
        """The child for the line that a frame is running."""
        file, number = frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno
        if spot := self.children.get((file, number)):
            return spot
        where, function = places.where(file, number), frame.f_code.co_qualname
        if kind == "library":
            where = f"{str(frame.f_globals.get('__name__')).partition('.')[0]}'s {where}"
        spot = Spot(kind, where, places.text(file, number), function, self)
        # A comprehension, or a function that calls itself, stays where it was.
        same = (s for s in self.path() if (s.where, s.text) == (spot.where, spot.text))
        return self.children.setdefault((file, number), next(same, spot))

    def path(self) -> Iterator["Spot"]:
        """This spot, and those that led to it."""
        spot: Spot | None = self
        while spot and spot.parent:
            yield spot
            spot = spot.parent

    def below(self) -> Iterator["Spot"]:
        yield self
        for child in self.children.values():
            if child.parent is self:
                yield from child.below()

    def total(self) -> float:
        return sum(spot.seconds for spot in self.below())

    def owner(self) -> "Spot":
        """The line that this time belongs to."""
        return next((spot for spot in self.path() if spot.kind in ("own", "library")), self)

    def is_readers(self) -> bool:
        return any(spot.kind == "own" for spot in self.path())

    def __str__(self) -> str:
        if self.kind == "step":
            line = self.owner()
            return f"{self.where}, {self.text}" + f", at {line.where}" * (line.kind == "own")
        if self.kind == "decode":
            return str(self.owner())
        return f"{self.where}  {places.shorten(self.text)}".strip()
