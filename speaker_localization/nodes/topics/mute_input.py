"""Follows `mute`, to say which audio holds the robot's own voice."""

from std_msgs.msg import Bool

from speaker_localization.core.streams.continuity import Chunk
from speaker_localization.core.streams.mute import Mute
from speaker_localization.core.streams.stamps import SECOND, duration_ns
from speaker_localization.nodes.base import BaseNode
from speaker_localization.nodes.topics.boxes import subscribe_to_state

LONGEST_TRANSIT_NS = SECOND  # stamps that are further from this host's clock are another clock's


class MuteInput:
    def __init__(self, node: BaseNode) -> None:
        self._node, self._mute = node, Mute(node.config.tdoa)
        subscribe_to_state(node, Bool, "mute", lambda m: self._mute.set(m.data, node.now_ns()))

    def covers(self, chunk: Chunk, start: int, count: int) -> bool:
        """Whether a chunk that has just come is muted in the `count` samples from `start`."""
        if not self._mute.was_used:
            return False
        rate, length = chunk.sample_rate, len(chunk.samples)
        transit_ns = self._node.now_ns() - chunk.stamp_ns - duration_ns(length, rate)
        shift_ns = 0 if 0 <= transit_ns < LONGEST_TRANSIT_NS else transit_ns
        end_ns = chunk.stamp_ns + shift_ns + duration_ns(min(start + count, length), rate)
        return self._mute.covers(end_ns - duration_ns(count, rate), end_ns)
