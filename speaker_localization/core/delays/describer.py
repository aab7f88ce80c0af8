"""How an optional method looks at each block, and adds to its evidence."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from speaker_localization.core.arrays import Array


class Block(NamedTuple):
    """One block's audio and its analysis. The arrays are reused, so copy what you keep."""

    samples: Array
    """(channel, sample) in the order of `Config.channels`: the history, then the block."""
    spectra: Array
    """(array microphone, frame, bin)"""
    weights: Array
    """(frame, bin) salience."""
    masks: Array
    """(2, frame * bin) the share of speech, and of speech by the direct path."""
    working: tuple[bool, ...]
    """Whether each of the array's microphones does. At least two do."""


class Describer(ABC):
    history = 0
    """Samples that it needs from before the block."""

    @abstractmethod
    def describe(self, block: Block) -> Mapping[str, Array]:
        """What to add to `Evidence.extras`."""

    @property
    def findings(self) -> list[str]:
        """Faults that it sees, in words that stay the same while a fault lasts."""
        return []
