"""Time stamps are whole nanoseconds, since a float cannot hold today's date that finely."""

from typing import Any

SECOND = 10**9
REWIND_S = 1
REWIND_NS = REWIND_S * SECOND
"""A stamp this far in the past is a bag that loops or seeks, and not a late message."""


def duration_ns(samples: int, sample_rate: int) -> int:
    return samples * SECOND // sample_rate


def stamp_of(message: Any) -> int:
    """Takes any message with a header, from rclpy or from a bag."""
    stamp = message.header.stamp
    return int(stamp.sec) * SECOND + int(stamp.nanosec)
