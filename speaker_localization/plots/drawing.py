"""What the plots share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from speaker_localization.core.speakers import Update

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_UPDATES = 4000


def new_figure(width: float, height: float) -> "Figure":
    """In inches. When it is saved, the path's suffix picks the image format."""
    from matplotlib.figure import Figure  # slow to import, and mostly not needed

    return Figure(figsize=(width, height), dpi=110, constrained_layout=True)


def literal(text: str) -> str:
    """Keeps Matplotlib from reading a user's text as a formula."""
    return text.replace("$", r"\$")


class Drawing(ABC):
    """Collects updates for a plot, and thins them so that memory stays bounded."""

    def __init__(self, updates: Iterable[Update] = ()) -> None:
        self.updates: list[Update] = []
        self.end_s = 1.0
        self._count, self._stride = 0, 1
        for update in updates:
            self.add(update)

    def add(self, update: Update) -> None:
        if self._count % self._stride == 0:
            self.updates.append(update)
        self._count, self.end_s = self._count + 1, max(self.end_s, update.time_s)
        if len(self.updates) > MOST_UPDATES:
            self.updates, self._stride = self.updates[::2], 2 * self._stride

    @abstractmethod
    def save(self, path: Path, title: str, truth: Iterable[Update] = ()) -> None: ...
