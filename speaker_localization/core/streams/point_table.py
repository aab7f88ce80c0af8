"""Converts between NumPy records and the columns of a `sensor_msgs/PointCloud2`, without ROS."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from speaker_localization.core.arrays import Array
from speaker_localization.core.errors import InputError

_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")  # PointField's codes, from 1


class Column(NamedTuple):
    """The fields of a `sensor_msgs/PointField`, except that `count` is called `size`."""

    name: str
    offset: int
    datatype: int
    size: int


@lru_cache(maxsize=16)
def columns_of(layout: "np.dtype[Any]") -> tuple[Column, ...]:
    return tuple(
        Column(name, offset, _TYPES.index(kind.base.str[1:]) + 1, int(np.prod(kind.shape)))
        for name, (kind, offset, *_) in (layout.fields or {}).items()
    )


def read_records(cloud: Any) -> Array:
    """Takes a PointCloud2 from rclpy or a bag. Each field of the records is a flat array."""
    columns = tuple((f.name, f.offset, f.datatype, f.count) for f in cloud.fields)
    try:
        layout = _layout(columns, cloud.point_step, cloud.is_bigendian)
        return np.frombuffer(cloud.data, layout, cloud.width * cloud.height)
    except (KeyError, ValueError, TypeError, OverflowError):
        raise InputError("its fields do not describe its data") from None


@lru_cache(maxsize=16)
def _layout(
    columns: tuple[tuple[str, int, int, int], ...], step: int, big: bool
) -> "np.dtype[Any]":
    types = {code: "<>"[big] + name for code, name in enumerate(_TYPES, 1)}
    description: Any = {
        "names": [name for name, *_ in columns],
        "offsets": [offset for _, offset, *_ in columns],
        "formats": [(types[code], (count,)) for *_, code, count in columns],
        "itemsize": step,
    }
    layout: np.dtype[Any] = np.dtype(description)
    return layout
