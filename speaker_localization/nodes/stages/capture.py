"""The part of a node that reads a sound card or a file, and publishes the audio."""

import array
import threading
from collections.abc import Callable, Iterator

from speaker_localization.core.streams.audio_stream import AudioStream
from speaker_localization.core.streams.continuity import Chunk
from speaker_localization.nodes.base import BaseNode
from speaker_localization.nodes.stages.card_source import CardSource
from speaker_localization.nodes.stages.file_source import FileSource
from speaker_localization.nodes.topics.audio_messages import AudioData, AudioDataStamped, AudioInfo
from speaker_localization.nodes.topics.boxes import LATCHED, Outbox
from speaker_localization.nodes.topics.messages import make_header

INFO_TICKS = 4  # audio_info is repeated, so that a bag which is split or sought has it too


class CaptureStage:
    def __init__(self, node: BaseNode, on_chunk: Callable[[Chunk], None] | None = None) -> None:
        self._on_chunk, self._frame = on_chunk, node.config.array.frame_id
        self._status = node.diagnostics.add("capture", "starting")
        self._audio = Outbox(node, AudioDataStamped, "audio_stamped")
        source = (
            FileSource(node, self._status, lambda: bool(on_chunk) or self._audio.wanted)
            if node.config.capture.file
            else CardSource(node, self._status)
        )
        self._format = source.format
        self._summary = f"capturing {self._format}"
        self._stream = AudioStream(self._format)
        self._info = node.create_publisher(AudioInfo, "audio_info", LATCHED)
        self._ticks = 0
        self._describe()
        node.on_tick.append(self._tick)
        # Not through the executor, which costs as much for each wake-up as analysing a block does.
        node.in_thread(lambda: self._pump(source.blocks(), node.lock))

    def _pump(self, blocks: Iterator[tuple[bytes, int]], lock: threading.Lock) -> None:
        for data, stamp_ns in blocks:
            with lock:
                self._take(data, stamp_ns)

    def _tick(self) -> None:
        self._ticks += 1
        if self._ticks % INFO_TICKS == 0 and self._info.get_subscription_count():
            self._describe()

    def _describe(self) -> None:
        pcm = self._format
        info = AudioInfo(
            channels=pcm.channels,
            sample_rate=pcm.sample_rate,
            sample_format=pcm.name,
            bitrate=pcm.sample_rate * pcm.channels * pcm.bits // 1000,
            coding_format="wave",
        )
        self._info.publish(info)

    def _take(self, data: bytes, stamp_ns: int) -> None:
        self._status.summary = self._summary
        self._audio.offer(
            lambda: AudioDataStamped(
                header=make_header(stamp_ns, self._frame),
                audio=AudioData(data=array.array("B", data)),
            )
        )
        chunk = self._stream.read(data, stamp_ns)
        if chunk and chunk.lost:
            self._status.count("seconds lost", chunk.lost / chunk.sample_rate)
            text = "audio was dropped: the source paused, or this process is falling behind"
            self._status.warn("lost", text, passing=True)
        if chunk and self._on_chunk:
            self._on_chunk(chunk)
