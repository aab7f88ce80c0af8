"""Fits plane waves to measured paths, and finds the positions that fit them best.

`paths` are (sound, microphone) arrival times in metres, about their mean. `layout` is the
(microphone, rank) positions about their mean, along the array's own axes. A plane wave obeys
paths = -slowness @ layout.T, and its slowness is at most 1 long.
"""

import numpy as np

from speaker_localization.core.arrays import Array
from speaker_localization.core.distances import width_of
from speaker_localization.core.geometry import Aperture

COMPACT_M = 0.6  # on a wider array a talker's wave is far from plane
NEAREST_TALKER_M = 1.0
LEAST_TOLERANCE_M, TOLERANCE = 0.003, 0.04  # of the width
STIFFNESS = 0.01
STRAY = 3.0  # times the usual distance


def layout_of(positions: Array) -> tuple[Array, Array]:
    """The positions along the array's own axes, and those axes."""
    axes = Aperture(positions).axes
    return (positions - positions.mean(axis=0)) @ axes.T, axes


def tolerance_m(paths: Array, positions: Array) -> float:
    """How far a path may stray: a ruler's error, and the curve of a near talker's wave."""
    heard_m, stated_m = float(np.median(np.ptp(paths, axis=1))), width_of(positions)
    width_m = max(heard_m, stated_m if stated_m < COMPACT_M else 0)
    return max(LEAST_TOLERANCE_M, TOLERANCE * heard_m) + width_m**2 / (16 * NEAREST_TALKER_M)


def slowness(paths: Array, layout: Array) -> Array:
    """(sound, rank), by least squares."""
    return np.asarray(-paths @ np.linalg.pinv(layout).T)


def astray(paths: Array, layout: Array) -> Array:
    """For each microphone, the root mean square of what no plane wave explains, at any scale."""
    left = paths + slowness(paths, layout) @ layout.T
    return np.asarray(np.sqrt((left**2).mean(axis=0)))


def principal(paths: Array, rank: int) -> Array:
    """The part of the paths that some layout of this rank could explain."""
    axes = np.linalg.svd(paths, full_matrices=False)[2][:rank]
    return np.asarray(paths @ axes.T @ axes)


def typical(paths: Array, rank: int) -> Array:
    """Marks the sounds near the subspace that most of them span. This needs no positions."""
    sizes = np.linalg.norm(paths, axis=1)
    usual = float(np.quantile(sizes, 0.75)) + 1e-9
    kept: Array = sizes < 1.6 * usual
    for _ in range(3):
        axes = np.linalg.svd(paths[kept], full_matrices=False)[2][:rank]
        apart = np.linalg.norm(paths - paths @ axes.T @ axes, axis=1)
        kept = (sizes < 1.6 * usual) & (apart <= max(STRAY * np.median(apart), 0.05 * usual))
    return kept


def reshaped(paths: Array, layout: Array) -> Array:
    """The positions that explain the paths with the least sum of moves.

    So one misplaced microphone does not drag the rest, and an axis that no sound came along stays.
    """
    terms = np.c_[-layout, np.ones(len(layout))]
    weights = np.ones((len(layout), 1))
    for _ in range(30):
        fitted = np.linalg.lstsq(terms * weights, paths.T * weights, rcond=None)[0]
        waves, left = fitted[:-1].T, paths - (terms @ fitted).T
        moments = waves.T @ waves
        moments += STIFFNESS * moments.trace() * np.eye(len(moments))
        moves = -np.linalg.solve(moments, waves.T @ left).T
        weights = (np.sqrt((left**2).mean(axis=0))[:, None] + 1e-4) ** -0.5
    return np.asarray(layout + moves)


def ellipse(points: Array) -> Array:
    """The symmetric 2 by 2 matrix that maps the unit circle onto the (point, 2) `points`."""
    x, y = points.T
    terms, weights = np.c_[x * x, 2 * x * y, y * y], np.ones(len(points))
    for _ in range(10):
        xx, xy, yy = form = np.linalg.lstsq(terms * weights[:, None], weights, rcond=None)[0]
        weights = (np.abs(terms @ form - 1) + 0.03) ** -0.5
    values, axes = np.linalg.eigh([[xx, xy], [xy, yy]])
    return np.asarray(axes * np.maximum(values, values[1] / 100) ** -0.5 @ axes.T)


def late_channel(paths: Array, layout: Array, allowed_m: float) -> tuple[int, float] | None:
    """The one channel, if any, whose constant extra path explains the misfit, and that path."""
    low, middle, high = np.quantile(paths - np.median(paths, axis=1)[:, None], [0.1, 0.5, 0.9], 0)
    beyond = np.abs(middle) > 2 * (high - low) + 1.5 * width_of(layout)
    if beyond.sum() == 1:
        return int(beyond.argmax()), float(middle[beyond][0])
    changes = paths - paths.mean(axis=0)
    if (
        astray(paths, layout).max() < allowed_m
        or astray(changes, layout).max() > allowed_m / 2
        or changes.std() < 3 * allowed_m
    ):
        return None
    unexplained = np.eye(len(layout)) - 1 / len(layout) - layout @ np.linalg.pinv(layout)
    extra = unexplained @ paths.mean(axis=0) / (unexplained.diagonal() + 1e-9)
    trials = [paths - shift + shift.mean() for shift in np.diag(extra)]
    # On four microphones any of them would do, but only the right one leaves the speed steady.
    speeds = [np.linalg.norm(slowness(trial, layout), axis=1).std() for trial in trials]
    fits = [astray(trial, layout).max() < allowed_m / 2 for trial in trials]
    best = int(np.where(fits, speeds, np.inf).argmin())
    return (best, float(extra[best])) if any(fits) else None
