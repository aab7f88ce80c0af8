"""Where a speaker is drawn, and the table of the `speakers/tracks` topic."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from speaker_localization.core.arrays import Array
from speaker_localization.core.directions import or_zero
from speaker_localization.core.errors import InputError
from speaker_localization.core.pose import Pose
from speaker_localization.core.speakers import UNKNOWN, Glimpse, Speaker

Vector = tuple[float, float, float]
ORIGIN: Vector = (0.0, 0.0, 0.0)
NAME_BYTES = 64
_UNHEARD = (UNKNOWN,) * len(Glimpse._fields)
TRACK = np.dtype(
    [
        *((name, "<f4") for name in ("x", "y", "z")),
        ("id", "<u4"),
        *((name, "<f4") for name in ("azimuth", "elevation", "sigma", "position_sigma_m")),
        *((name, "<f4") for name in ("facing", "confidence")),
        *((name, "<f4") for name in ("array_x", "array_y", "array_z")),
        *((f"glimpse_{name}", "<f4") for name in Glimpse._fields),
        ("active", "u1"),
        ("has_range", "u1"),
        ("name", "u1", (NAME_BYTES + 2,)),  # two more keep the records aligned
    ]
)


class Place(NamedTuple):
    position: Vector
    orientation: tuple[float, float, float, float]
    """Quaternion (x, y, z, w) that turns +x along the bearing from the array."""


def orientation_of(azimuth: float, elevation: float = 0.0) -> tuple[float, float, float, float]:
    cos_az, sin_az = math.cos(azimuth / 2), math.sin(azimuth / 2)
    cos_el, sin_el = math.cos(elevation / 2), math.sin(elevation / 2)
    return sin_az * sin_el, -cos_az * sin_el, sin_az * cos_el, cos_az * cos_el


def read_pose(message: Any) -> Pose:
    """Takes a `geometry_msgs/Pose`. By hand, since SciPy's rotations take ten times as long."""
    p, q = message.position, message.orientation
    size = math.hypot(q.x, q.y, q.z, q.w)
    if not 0.5 < size < 2 or not math.isfinite(p.x + p.y + p.z):
        raise InputError("a pose needs a finite position and a unit quaternion")
    x, y, z, w = q.x / size, q.y / size, q.z / size, q.w / size
    rotation = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    return Pose(np.array(rotation), np.array([p.x, p.y, p.z]))


def origin_of(pose: Pose | None) -> Vector:
    x, y, z = pose.position.tolist() if pose else ORIGIN
    return x, y, z


def place(speaker: Speaker, range_m: float, origin: Vector = ORIGIN) -> Place:
    """At the speaker if range is measured, else at `range_m` from the array at `origin`.

    An angle that is not measured is drawn as zero.
    """
    origin = speaker.origin or origin
    if speaker.has_range:
        x, y, z = (float(value) for value in speaker.position)
        position = x, y, origin[2] if math.isnan(z) else z
        x, y, z = (end - start for end, start in zip(position, origin, strict=True))
        return Place(position, orientation_of(math.atan2(y, x), math.atan2(z, math.hypot(x, y))))
    azimuth, elevation = or_zero(speaker.azimuth), or_zero(speaker.elevation)
    level_m = range_m * math.cos(elevation)
    position = (
        origin[0] + level_m * math.cos(azimuth),
        origin[1] + level_m * math.sin(azimuth),
        origin[2] + range_m * math.sin(elevation),
    )
    return Place(position, orientation_of(azimuth, elevation))


def encode_tracks(speakers: Sequence[Speaker], range_m: float, origin: Vector = ORIGIN) -> Array:
    records = [
        (
            *(place(s, range_m, origin).position if s.is_placed else (UNKNOWN,) * 3),
            *(s.id, s.azimuth, s.elevation, s.sigma, s.position_sigma_m, s.facing, s.confidence),
            *(*(s.origin or origin), *(s.glimpse or _UNHEARD), s.active, s.has_range),
            np.frombuffer(s.name.encode()[:NAME_BYTES].ljust(NAME_BYTES + 2, b"\0"), np.uint8),
        )
        for s in speakers
    ]
    return np.array(records, TRACK)


def decode_tracks(table: Array) -> tuple[Speaker, ...]:
    """Takes what `point_table.read_records` gives."""
    return tuple(_speaker(record) for record in table)


def _speaker(record: Array) -> Speaker:
    value = {name: record[name].item() for name in TRACK.names or () if name != "name"}
    glimpse = Glimpse(*(value[f"glimpse_{name}"] for name in Glimpse._fields))
    return Speaker(
        glimpse=None if math.isnan(glimpse.share) else glimpse,
        position=(value["x"], value["y"], value["z"]) if value["has_range"] else (UNKNOWN,) * 3,
        id=value["id"],
        active=bool(value["active"]),
        azimuth=value["azimuth"],
        elevation=value["elevation"],
        sigma=value["sigma"],
        confidence=value["confidence"],
        position_sigma_m=value["position_sigma_m"],
        facing=value["facing"],
        name=record["name"].tobytes().rstrip(b"\0").decode(errors="ignore"),
    )
