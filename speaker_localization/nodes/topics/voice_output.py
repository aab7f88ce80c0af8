"""Publishes one voice as `audio_common` publishes a microphone."""

import array

from std_msgs.msg import Header

from speaker_localization.core.arrays import Array
from speaker_localization.core.streams.pcm import to_int16
from speaker_localization.nodes.base import BaseNode
from speaker_localization.nodes.topics.audio_messages import AudioData, AudioDataStamped, AudioInfo
from speaker_localization.nodes.topics.boxes import LATCHED, SEND_DEPTH

RATE = 16000


class VoiceOutput:
    def __init__(self, node: BaseNode, namespace: str) -> None:
        self._node = node
        self._info = node.create_publisher(AudioInfo, f"{namespace}/audio_info", LATCHED)
        self._plain = node.create_publisher(AudioData, f"{namespace}/audio", SEND_DEPTH)
        self._stamped = node.create_publisher(
            AudioDataStamped, f"{namespace}/audio_stamped", SEND_DEPTH
        )
        self.describe()

    def describe(self) -> None:
        info = AudioInfo(
            channels=1,
            sample_rate=RATE,
            sample_format="S16LE",
            bitrate=RATE * 16 // 1000,
            coding_format="wave",
        )
        self._info.publish(info)

    @property
    def wanted(self) -> bool:
        return bool(self._plain.get_subscription_count() + self._stamped.get_subscription_count())

    def publish(self, header: Header, samples: Array) -> None:
        audio = AudioData(data=array.array("B", to_int16(samples).tobytes()))
        if self._plain.get_subscription_count():
            self._plain.publish(audio)
        if self._stamped.get_subscription_count():
            self._stamped.publish(AudioDataStamped(header=header, audio=audio))

    def close(self) -> None:
        for publisher in (self._info, self._plain, self._stamped):
            self._node.destroy_publisher(publisher)
