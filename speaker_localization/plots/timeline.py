"""The plot of who spoke from where, over time."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from speaker_localization.core.speakers import Update

MOST_POINTS = 40000
MOST_IN_LEGEND = 12


class Timeline:
    """Collects active bearings, and thins them so that memory stays bounded."""

    def __init__(self) -> None:
        self._points: list[tuple[int, str, float, float]] = []
        self._updates, self._stride, self._end_s = 0, 1, 0.0

    @classmethod
    def of(cls, updates: Iterable[Update]) -> "Timeline":
        timeline = cls()
        for update in updates:
            timeline.add(update)
        return timeline

    def add(self, update: Update) -> None:
        self._updates += 1
        self._end_s = update.time_s
        if self._updates % self._stride == 0:
            self._points += [
                (self._updates, speaker.label, update.time_s, math.degrees(speaker.azimuth))
                for speaker in update.speakers
                if speaker.active
            ]
        if len(self._points) > MOST_POINTS:
            self._stride *= 2
            self._points = [point for point in self._points if point[0] % self._stride == 0]

    def save(self, path: Path, title: str, truth: "Timeline | None" = None) -> None:
        """The path's suffix picks the image format."""
        from matplotlib.figure import Figure  # slow to import, and mostly not needed

        figure = Figure(figsize=(10, 4), dpi=110, constrained_layout=True)
        axes = figure.subplots()
        entries = []
        if truth and truth._points:
            _, _, times, azimuths = zip(*truth._points, strict=True)
            entries.append((axes.plot(times, azimuths, "s", color="0.85", ms=9)[0], "truth"))
        by_speaker = defaultdict(list)
        for _, label, time_s, azimuth_deg in self._points:
            by_speaker[label].append((time_s, azimuth_deg))
        for label, points in by_speaker.items():
            entries.append((axes.plot(*np.transpose(points), ".", ms=4)[0], f"speaker {label}"))
        axes.set(xlabel="time (s)", ylabel="azimuth (°), left is positive")
        axes.set(xlim=(0, max(self._end_s, 1)), ylim=(-185, 185), yticks=range(-180, 181, 45))
        axes.set_title(title.replace("$", r"\$"))
        axes.grid(alpha=0.3)
        if entries:
            lines, labels = zip(*entries[:MOST_IN_LEGEND], strict=True)
            axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
        figure.savefig(path)
