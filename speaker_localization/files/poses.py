"""The table of the array's poses."""

import math
from pathlib import Path

import numpy as np

from speaker_localization.core.pose import Pose, PoseHistory
from speaker_localization.files.tables import Row, read_table

OPTIONAL = ("pitch_deg", "roll_deg", "x_m", "y_m", "z_m")
LATEST_START_S = 1e8  # a table that starts after this holds clock times


def read_poses(path: Path) -> PoseHistory:
    """Poses are interpolated between rows, however far apart those are."""
    from scipy.spatial.transform import Rotation  # slow to import, and mostly not needed

    rows: list[list[float]] = []
    filled: list[bool] = []
    for row in read_table(path, ("time_s", "yaw_deg"), OPTIONAL):
        filled = filled or [row.has(column) for column in OPTIONAL]
        time_s = row.number("time_s")
        if not rows and time_s > LATEST_START_S:
            raise row.error("time_s", "is a clock time; count seconds from the start of the audio")
        if rows and time_s < rows[-1][0]:
            raise row.error("time_s", f"goes back from {rows[-1][0]:g} to {time_s:g}")
        rows.append([time_s, row.number("yaw_deg"), *_optional_numbers(row, filled)])
    table = np.array(rows)
    rotations = Rotation.from_euler("ZYX", table[:, 1:4], degrees=True).as_matrix()
    history = PoseHistory(stale_s=math.inf)
    for time_s, rotation, position in zip(table[:, 0], rotations, table[:, 4:], strict=True):
        history.add(float(time_s), Pose(rotation, position))
    return history


def _optional_numbers(row: Row, filled: list[bool]) -> list[float]:
    """A column without values means zero; a gap in one must not throw the array to the origin."""
    for column, expected in zip(OPTIONAL, filled, strict=True):
        if row.has(column) != expected:
            raise row.error(column, "has a value in some rows and none in others")
    return [row.number(column, 0.0) for column in OPTIONAL]
