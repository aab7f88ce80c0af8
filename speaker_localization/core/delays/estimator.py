"""The first stage: audio in pieces of any length, to delay evidence for each block."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from speaker_localization.core.arrays import Array
from speaker_localization.core.config import Config
from speaker_localization.core.delays.describer import Block, Describer
from speaker_localization.core.delays.framing import (
    FRAMES,
    BlockCutter,
    Framing,
    ShortTimeTransform,
)
from speaker_localization.core.delays.health import MicrophoneHealth
from speaker_localization.core.delays.salience import SILENCE, NoiseFloor, Salience
from speaker_localization.core.delays.sounds import SoundFinder, no_sounds
from speaker_localization.core.delays.speech import SpeechDetector
from speaker_localization.core.evidence import Evidence
from speaker_localization.core.geometry import Geometry

LOUDEST = 1e24  # power beyond even 32-bit integers read as floats


class DelayEstimator:
    def __init__(
        self,
        config: Config,
        sample_rate: int,
        speech: Mapping[str, Array],
        describers: Sequence[Describer] = (),
        plane_waves: bool = True,
    ) -> None:
        """`speech` holds the detector's weights. Without `plane_waves`, only describers run."""
        self._config = config
        self.framing = framing = Framing.at(sample_rate)
        count = len(config.microphones)
        self._describers = describers
        history = max([framing.hop, *(describer.history for describer in describers)])
        self._cutter = BlockCutter(config.channels, framing.block, history)
        self._transform = ShortTimeTransform(framing, self._cutter.samples[:count])
        geometry = Geometry(config)
        self.health = MicrophoneHealth(count, geometry.width_m)
        # Where no delay means straight ahead, copies cannot be told from a flawless recording.
        self._has_broadside = math.hypot(*geometry.aperture.side[:2]) > 0.5
        self._floor, self._salience = NoiseFloor(framing.bins), Salience(framing.bins)
        self._speech = SpeechDetector(speech, framing.bins) if config.tdoa.speech_only else None
        self._ones = np.ones((2, FRAMES * framing.bins), np.float32)
        hertz, self._no_sounds = framing.frequencies_hz, no_sounds(geometry)
        self._finder = SoundFinder(geometry, hertz) if plane_waves else None
        self.samples = 0
        """How many have been fed or skipped."""
        self.muted = False
        """While true, blocks give evidence of no sound."""
        self.damaged_blocks = 0
        """How many were dropped for samples that are not finite."""

    def feed(self, audio: Array) -> list[Evidence]:
        """Takes (sample, channel) audio; returns evidence for each block that it completes."""
        self._config.check_samples(audio)
        start, rate = self.samples, self.framing.sample_rate
        self.samples += len(audio)
        with np.errstate(invalid="ignore", over="ignore"):  # damaged blocks are counted instead
            return [self._analyse((start + used) / rate) for used in self._cutter.cut(audio)]

    @property
    def findings(self) -> list[str]:
        """What is wrong with the microphones or their geometry, in words."""
        others = [text for each in self._describers for text in each.findings]
        return self.health.findings(self._config.microphones) + others

    def skip(self, samples: int) -> None:
        """Marks a gap in the audio."""
        self.samples += samples
        self._cutter.restart()

    def _analyse(self, time_s: float) -> Evidence:
        if self.muted:
            return Evidence(time_s, *self._no_sounds)
        spectra = self._transform.spectra()
        powers = self._powers(spectra)
        if powers is None:
            return Evidence(time_s, *self._no_sounds)
        power = self.health.mean.dot(powers).reshape(FRAMES, -1)
        power += SILENCE
        floor = self._floor.update(power)
        masks = self._speech.update(power, floor) if self._speech else self._ones
        weights = self._salience.update(power, floor)
        extras: dict[str, Array] = {}
        block = Block(self._cutter.samples, spectra, weights, masks, self.health.working)
        for describer in self._describers:
            extras |= describer.describe(block)
        if not self._finder:
            return Evidence(time_s, *self._no_sounds, extras)
        return Evidence(time_s, *self._finder.find(spectra, weights, masks), extras)

    def _powers(self, spectra: Array) -> Array | None:
        """(microphone, frame * bin), or None if the block is of no use."""
        spectra[..., :2] = 0  # a constant offset is not sound
        flat = spectra.reshape(len(spectra), -1)
        powers: Array = (flat * flat.conj()).real.copy()
        levels = powers.dot(self._ones[0]).tolist()
        if not math.fsum(levels) < LOUDEST:
            self.damaged_blocks += 1
            return None
        changed = self.health.update(levels, self._cutter.samples)
        if sum(self.health.working) < 2 or (self.health.copied and not self._has_broadside):
            return None
        if changed and self._finder:
            self._finder.use(np.array(self.health.working))
        return powers
