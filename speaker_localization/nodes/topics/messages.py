"""Builds the stock messages that carry speakers, and reads poses."""

import array
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseArray, Quaternion
from geometry_msgs.msg import Pose as PoseMessage
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from speaker_localization.core.arrays import Array
from speaker_localization.core.speakers import Speaker, speaking
from speaker_localization.core.streams.placement import ORIGIN, Place, Vector, place
from speaker_localization.core.streams.point_table import columns_of
from speaker_localization.core.streams.stamps import SECOND


def make_header(stamp_ns: int, frame_id: str) -> Header:
    seconds, nanoseconds = divmod(max(stamp_ns, 0), SECOND)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame_id)


def make_point(position: Iterable[float]) -> Point:
    x, y, z = position
    return Point(x=float(x), y=float(y), z=float(z))


def make_pose(where: Place) -> PoseMessage:
    x, y, z, w = where.orientation
    return PoseMessage(
        position=make_point(where.position), orientation=Quaternion(x=x, y=y, z=z, w=w)
    )


def pose_array(
    header: Header, speakers: Iterable[Speaker], range_m: float, origin: Vector = ORIGIN
) -> PoseArray:
    """The active speakers. Those without range lie at `range_m` from the array at `origin`."""
    poses = [make_pose(place(speaker, range_m, origin)) for speaker in speaking(speakers)]
    return PoseArray(header=header, poses=poses)


def table_message(header: Header, table: Array) -> PointCloud2:
    """NumPy records as a table; `point_table.read_records` is the inverse."""
    return PointCloud2(
        header=header,
        height=1,
        width=len(table),
        fields=_fields(table.dtype),
        point_step=table.itemsize,
        row_step=table.nbytes,
        data=array.array("B", table.tobytes()),
    )


@lru_cache(maxsize=16)
def _fields(layout: "np.dtype[Any]") -> list[PointField]:
    return [
        PointField(name=name, offset=offset, datatype=datatype, count=count)
        for name, offset, datatype, count in columns_of(layout)
    ]
