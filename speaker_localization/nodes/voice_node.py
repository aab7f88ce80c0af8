"""Audio and tracks in, each speaker's voice out."""

from collections import deque
from dataclasses import replace

import numpy as np

from speaker_localization.core.errors import InputError
from speaker_localization.core.pose import Pose
from speaker_localization.core.speakers import Update
from speaker_localization.core.streams.continuity import Chunk
from speaker_localization.core.streams.pcm import PcmFormat, to_int16
from speaker_localization.core.streams.stamps import REWIND_NS, SECOND, duration_ns
from speaker_localization.core.tracking.attention import Attention
from speaker_localization.core.voices.separator import FOREGROUND, HOPS_PER_S, Separator, Voices
from speaker_localization.nodes.base import BaseNode, run
from speaker_localization.nodes.topics.audio_input import AudioInput
from speaker_localization.nodes.topics.audio_output import AudioOutput
from speaker_localization.nodes.topics.mute_input import MuteInput
from speaker_localization.nodes.topics.pose_input import PoseInput
from speaker_localization.nodes.topics.tracks_input import Tracks, TracksInput

RATE = 16000
FORMAT = PcmFormat(RATE, 1, "S16LE")
QUIET = np.zeros(RATE // HOPS_PER_S, np.float32)


class VoiceNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("voice_node", ["array", "headsets", "tdoa", "tracker", "voice"])
        self._separator: Separator | None = None
        self._status = self.diagnostics.add("voices", "waiting for tracks")
        self._outputs = {FOREGROUND: AudioOutput(self, FORMAT, "voice/", plain=True)}
        self._steering: deque[tuple[int, Update, Pose | None, int | None]] = deque(maxlen=50)
        self._attention, self._quick_attention = Attention(), Attention()
        self._mute, self._poses = MuteInput(self), PoseInput(self, self._status, lambda: None)
        TracksInput(self, "speakers/tracks", self._status, self._take_tracks, self._lose_tracks)
        AudioInput(self, self._take_audio)

    def _take_tracks(self, tracks: Tracks) -> None:
        update, pose = tracks.update, None
        if tracks.frame != self.config.array.frame_id:
            if self._poses.frame not in ("", tracks.frame):
                self._lose_tracks()
                raise InputError(
                    f'its frame is "{tracks.frame}", which is neither array.frame_id nor the '
                    "frame of array_pose"
                )
            pose = self._poses.at(tracks.stamp_ns)
            if not pose:
                return
        # While active_speaker waits for more than a word, a recogniser must already hear it.
        steady = self._attention.choose(update, self.config.tracker)
        quick = self._quick_attention.choose(update, replace(self.config.tracker, attention_s=0.0))
        focus = steady or quick
        self._steering.append((tracks.stamp_ns, update, pose, focus.id if focus else None))
        self._keep_outputs({speaker.id for speaker in update.speakers})
        self._status.summary = f"voice carries {f'speaker {focus.label}' if focus else 'the room'}"

    def _lose_tracks(self) -> None:
        self._steering.append((0, Update(0.0, ()), None, None))
        self._keep_outputs(set())

    def _keep_outputs(self, ids: set[int]) -> None:
        for identity in self._outputs.keys() - ids - {FOREGROUND}:
            self._outputs.pop(identity).close()
        for identity in ids - self._outputs.keys():
            self._outputs[identity] = AudioOutput(self, FORMAT, f"voice/id_{identity}/", plain=True)

    def _take_audio(self, chunk: Chunk) -> None:
        if chunk.fresh:
            self._restart(chunk.sample_rate)
        if not (separator := self._separator):
            return
        if chunk.lost:
            separator.skip(chunk.lost)
        origin_ns = chunk.stamp_ns - duration_ns(separator.samples, chunk.sample_rate)
        while self._steering:
            stamp_ns, update, pose, focus = self._steering.popleft()
            # Tracks from before a bag looped would hold up all that follow them.
            if stamp_ns < chunk.stamp_ns + REWIND_NS:
                time_s = (max(stamp_ns, origin_ns) - origin_ns) / SECOND
                separator.steer(replace(update, time_s=time_s), pose, focus)
        separator.settings = self.config.voice
        separator.muted = self._mute.covers(chunk, 0, len(chunk.samples))
        if hops := separator.feed(chunk.samples):
            self._publish(hops, origin_ns)

    def _restart(self, sample_rate: int) -> None:
        try:
            self._separator = Separator(self.config, sample_rate, RATE, foreground=True)
            self._status.clear("rate")
        except InputError as error:
            self._separator = None
            self._status.error("rate", str(error))

    def _publish(self, hops: list[Voices], origin_ns: int) -> None:
        stamp_ns = origin_ns + duration_ns(hops[0].start, RATE)
        for identity, output in self._outputs.items():
            if output.wanted:
                samples = np.concatenate([hop.by_id.get(identity, QUIET) for hop in hops])
                output.publish(to_int16(samples).tobytes(), stamp_ns)


def main() -> None:
    run(VoiceNode)


if __name__ == "__main__":
    main()
