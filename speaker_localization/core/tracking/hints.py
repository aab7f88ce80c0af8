"""Adds up sounds from one direction, none of which is convincing alone."""

import math
from collections import deque

from speaker_localization.core.directions import apart
from speaker_localization.core.tracking.track import Sound

MEMORY_S = 0.7
NEAR = math.radians(12)
LEAST_CHANCE = 0.4
ENOUGH = 2.2  # summed chances


class Hints:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=32)

    def add(self, sound: Sound, time_s: float) -> bool:
        """Returns whether the recent sounds from its direction together show a speaker."""
        if sound.chance < LEAST_CHANCE:
            return False
        self._recent.append((time_s, sound.bearing.azimuth, sound.chance))
        chances = (
            chance
            for heard_s, azimuth, chance in self._recent
            if time_s - heard_s <= MEMORY_S and apart(azimuth, sound.bearing.azimuth) <= NEAR
        )
        return sum(chances) >= ENOUGH
