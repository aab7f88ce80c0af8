"""Follows `mute`, to say which audio holds the robot's own voice."""

from std_msgs.msg import Bool

from speaker_localization.core.streams.continuity import Chunk
from speaker_localization.core.streams.mute import Mute
from speaker_localization.nodes.base import BaseNode
from speaker_localization.nodes.topics.boxes import subscribe_to_state


class MuteInput:
    def __init__(self, node: BaseNode) -> None:
        self._node, self._mute = node, Mute(node.config.tdoa)
        subscribe_to_state(node, Bool, "mute", lambda m: self._mute.set(m.data, node.now_ns()))

    def covers(self, chunk: Chunk, start: int, count: int) -> bool:
        """Whether a chunk that has just come is muted in the `count` samples from `start`."""
        mute = self._mute
        return mute.was_used and mute.covers_part(chunk, self._node.now_ns(), start, count)
