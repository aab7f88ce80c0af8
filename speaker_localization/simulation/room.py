"""A shoebox room: image sources for the early sound, and a diffuse field for the late."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.signal import oaconvolve

from speaker_localization.core.arrays import Array
from speaker_localization.core.distances import distances_between
from speaker_localization.core.errors import InputError

SOUND_SPEED = 343.0
EARLY_S = 0.06  # after this, reflections are too dense to tell apart
EARLY_ORDER, MOVING_ORDER = 7, 3
MOVING_STEP_S = 0.04

Path = Callable[[float], Array]
"""Positions as a function of time."""


def _pyroomacoustics() -> Any:
    try:
        import pyroomacoustics
    except ImportError:
        raise InputError("simulation needs pyroomacoustics: pip install pyroomacoustics") from None
    return pyroomacoustics


def convolve(signal: Array, responses: Array) -> Array:
    """(sample, microphone), as long as the signal."""
    heard: Array = oaconvolve(signal[:, None], responses, axes=0)[: len(signal)]
    return heard


def make_diffuse(independent: Array, microphones: Array, sample_rate: int) -> Array:
    """Mixes (sample, microphone) noises into one that arrives equally from all directions."""
    size = next_fast_len(len(independent), real=True)
    spectra = rfft(independent, size, axis=0)
    spans_s = distances_between(microphones) / SOUND_SPEED
    bands = np.array_split(np.arange(len(spectra)), min(len(spectra), sample_rate // 50))
    centres_hz = rfftfreq(size, 1 / sample_rate)[[band[len(band) // 2] for band in bands]]
    values, vectors = np.linalg.eigh(np.sinc(2 * centres_hz[:, None, None] * spans_s))
    roots = vectors * np.sqrt(values.clip(0))[:, None] @ vectors.transpose(0, 2, 1)
    for band, root in zip(bands, roots, strict=True):
        spectra[band] = spectra[band] @ root
    diffuse: Array = irfft(spectra, size, axis=0)[: len(independent)]
    return diffuse


@dataclass(frozen=True)
class Room:
    size_m: Array
    rt60_s: float
    sample_rate: int
    rng: np.random.Generator

    @property
    def absorption(self) -> float:
        """Eyring's formula, which unlike Sabine's holds for dry rooms too."""
        area = 2 * float(self.size_m @ np.roll(self.size_m, 1))
        return 1 - math.exp(-0.161 * float(self.size_m.prod()) / area / max(self.rt60_s, 1e-3))

    def images(self, source: Array, microphones: Array, order: int) -> Array:
        """(sample, microphone) responses by the image model."""
        for position in (source, *microphones):
            if (position <= 0).any() or (position >= self.size_m).any():
                raise InputError(f"the position {position.round(2).tolist()} is outside the room")
        pra = _pyroomacoustics()
        material = pra.Material(self.absorption)
        room = pra.ShoeBox(self.size_m, self.sample_rate, materials=material, max_order=order)
        room.add_source(source).add_microphone_array(microphones.T).compute_rir()
        length = round((EARLY_S + 1.2 * self.rt60_s + 0.05) * self.sample_rate)
        responses = np.zeros((length, len(microphones)), np.float32)
        for column, (response,) in zip(responses.T, room.rir, strict=True):
            column[: len(response)] = response[:length]
        return responses

    def responses(self, source: Array, microphones: Array) -> Array:
        early = self.images(source, microphones, EARLY_ORDER)
        time = np.arange(len(early))[:, None] / self.sample_rate
        late_share = np.clip((time - EARLY_S) / 0.01, 0, 1)
        # Images arrive at a rate of 4 pi c^3 t^2 / V, each with an energy of 1 / (c t)^2.
        energy = 4 * np.pi * SOUND_SPEED / self.size_m.prod() / self.sample_rate
        envelope = np.sqrt(energy * late_share) * 10 ** (-3 * time / max(self.rt60_s, 1e-3))
        late = make_diffuse(self.rng.standard_normal(early.shape), microphones, self.sample_rate)
        return np.asarray(early * np.sqrt(1 - late_share) + late * envelope, np.float32)

    def hear(self, signal: Array, source: Array, microphones: Array) -> Array:
        return convolve(signal, self.responses(source, microphones))

    def hear_moving(self, signal: Array, source_at: Path, microphones_at: Path) -> Array:
        """The first reflections follow the motion; later ones stay as they are halfway."""
        hop, early = round(MOVING_STEP_S * self.sample_rate), round(EARLY_S * self.sample_rate)
        halfway_s = len(signal) / self.sample_rate / 2
        halfway = source_at(halfway_s), microphones_at(halfway_s)
        rest = self.responses(*halfway)
        rest[:early] -= self.images(*halfway, MOVING_ORDER)[:early]
        heard = np.pad(convolve(signal, rest), ((hop, 2 * hop + early), (0, 0)))
        padded = np.pad(signal, (hop, 2 * hop))
        fade = np.hanning(2 * hop + 1)[:-1]
        for start in range(0, len(signal) + hop, hop):
            piece = padded[start : start + 2 * hop]
            if piece.any():
                time = start / self.sample_rate
                responses = self.images(source_at(time), microphones_at(time), MOVING_ORDER)
                part = convolve(np.pad(piece * fade, (0, early)), responses[:early])
                heard[start : start + len(part)] += part
        return heard[hop : hop + len(signal)]
