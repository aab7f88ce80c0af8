"""Distances within a set of (point, axis) positions."""

import numpy as np

from speaker_localization.core.arrays import Array


def distances_between(positions: Array) -> Array:
    """(point, point)"""
    distances: Array = np.linalg.norm(positions[:, None] - positions, axis=2)
    return distances


def width_of(positions: Array) -> float:
    return float(distances_between(positions).max())
