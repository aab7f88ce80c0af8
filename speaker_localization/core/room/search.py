"""Searches the room for the place whose delays best explain the microphones' correlations.

A peak is a few centimetres wide, so a grid fine enough would have millions of points. Instead each
cube is scored by the highest correlation that its delays can reach, and the best cubes are split.
"""

import itertools
import math

import numpy as np

from speaker_localization.core.arrays import Array
from speaker_localization.core.geometry import Aperture, Geometry

LEAST_SIDE_M, MARGIN_M = 7.0, 1.0  # of the floor that is searched, and round the microphones
LEAST_HEIGHT_M, DEPTH_M = 3.4, 2.4  # round a solid layout, and on one side of a level one
FLAT_M = 0.3  # a layout with less depth cannot be trusted to tell its sides apart
LARGEST_CUBE_M = 2.0
CUBE_LAGS = 3.0  # how far delays change across a cube, in half-widths of its correlation window
FIRST_LEVEL, MOST_CELLS = 3, 600_000
BEAM = 48  # cubes kept at each level
CORNERS = np.array(list(itertools.product((-0.25, 0.25), repeat=3)), np.float32)


def search_box(geometry: Geometry) -> tuple[Array, Array]:
    """The lowest and highest corner of where people may be."""
    low, high = geometry.positions.min(axis=0), geometry.positions.max(axis=0)
    margins = np.maximum((LEAST_SIDE_M - (high - low)) / 2, MARGIN_M)
    level = abs(flat_side(geometry)[2]) > 0.5
    margins[2] = DEPTH_M if level else max(LEAST_HEIGHT_M - (high - low)[2], MARGIN_M) / 2
    return low - margins, high + margins


def flat_side(geometry: Geometry) -> Array:
    """The unit normal to the reported side, if the microphones lie in a plane; else zero."""
    aperture = geometry.aperture
    if aperture.rank < 3 or aperture.extents_m[2] > FLAT_M:
        return aperture.side
    flattened = geometry.positions @ aperture.axes[:2].T @ aperture.axes[:2]
    return Aperture(flattened, geometry.other_side).side


def gradients(geometry: Geometry, points: Array) -> Array:
    """(point, pair, 3): how each pair's difference of paths changes with the place."""
    offsets = points[:, None] - geometry.positions
    outward = offsets / (np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-3)
    change: Array = outward[:, geometry.pairs[:, 0]] - outward[:, geometry.pairs[:, 1]]
    return change


class RoomSearch:
    def __init__(self, geometry: Geometry, lag_s: float) -> None:
        self._geometry, self._lag_m = geometry, lag_s * geometry.sound_speed
        self._microphones = geometry.positions.astype(np.float32)
        self._first, self._second = geometry.pairs.T.copy()
        self.reach = math.ceil(geometry.width_m / self._lag_m) + 8
        """Correlations have the lags from -reach to reach."""
        rows = np.arange(len(geometry.pairs)) * (2 * self.reach + 1) + self.reach + 0.5
        self._rows = rows.astype(np.float32)[:, None]
        self._level = FIRST_LEVEL
        while not (cubes := self._cubes(CUBE_LAGS * 2**self._level * self._lag_m)):
            self._level += 1
        self._centres, self._sides = cubes
        self._cells = self.cells(self._centres)

    def cells(self, points: Array) -> Array:
        """(pair, point): where each place's delays lie in the flattened correlations."""
        offsets = points.T[:, None] - self._microphones.T[..., None]
        offsets *= offsets
        lags = np.sqrt(offsets.sum(axis=0)) / np.float32(self._lag_m)
        cells: Array = (lags[self._first] - lags[self._second] + self._rows).astype(np.intp)
        return cells

    def best(self, correlations: Array) -> Array:
        """The place with the highest sum of the (pair, lag) correlations."""
        widened = [correlations.ravel()]
        for level in range(self._level + 1):
            widened.append(widen(widened[-1], max(2**level // 2, 1)))
        centres, sides, cells = self._centres, self._sides, self._cells
        for values in widened[:0:-1]:
            scores = values.take(cells).sum(axis=0)
            kept = scores.argpartition(-BEAM)[-BEAM:] if len(scores) > BEAM else slice(None)
            centres, sides = _split(centres[kept], sides[kept])
            cells = self.cells(centres)
        # The widened part forgives microphones that were measured a centimetre or two wrong.
        place: Array = centres[(widened[0] + widened[1]).take(cells).sum(axis=0).argmax()]
        return place

    def _cubes(self, change_m: float) -> tuple[Array, Array] | None:
        """Centres and sides of cubes across which paths change by about that much, if few."""
        geometry = self._geometry
        low, high = search_box(geometry)
        middle, counts = (low + high) / 2, np.ceil((high - low) / LARGEST_CUBE_M).astype(int)
        centres = middle + LARGEST_CUBE_M * (np.argwhere(np.ones(counts)) - (counts - 1) / 2)
        side = flat_side(geometry)
        sides = np.full(len(centres), LARGEST_CUBE_M)
        done: list[tuple[Array, Array]] = []
        while len(centres):
            beyond_m = (abs(centres - middle) - (high - low) / 2).max(axis=1)
            behind_m = (geometry.positions.mean(axis=0) - centres) @ side
            inside = np.maximum(beyond_m, behind_m) < sides / 2
            centres, sides = centres[inside], sides[inside]
            if (len(centres) + sum(len(c) for c, _ in done)) * len(geometry.pairs) > MOST_CELLS:
                return None
            slopes = np.sqrt((gradients(geometry, centres) ** 2).sum(axis=2).mean(axis=1))
            small = sides * slopes <= change_m
            done.append((centres[small], sides[small]))
            centres, sides = _split(centres[~small], sides[~small])
        centres, sides = (
            np.concatenate(part).astype(np.float32) for part in zip(*done, strict=True)
        )
        return centres, sides


def widen(values: Array, step: int) -> Array:
    """The highest of each value and those `step` before and after it."""
    wider = values.copy()
    np.maximum(wider[step:], values[:-step], out=wider[step:])
    np.maximum(wider[:-step], values[step:], out=wider[:-step])
    return wider


def _split(centres: Array, sides: Array) -> tuple[Array, Array]:
    children = centres[:, None] + sides[:, None, None] * CORNERS
    return children.reshape(-1, 3), np.repeat(sides / 2, len(CORNERS))
