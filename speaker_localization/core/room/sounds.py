"""Finds where sounds are, among microphones that are spread round a room.

Delays between such microphones are as long as a frame, so whole blocks are correlated.
"""

import math

import numpy as np
from scipy.fft import irfft, rfft

from speaker_localization.core.arrays import Array
from speaker_localization.core.delays.describer import Block, Describer
from speaker_localization.core.delays.framing import BINS, Framing, hann
from speaker_localization.core.delays.salience import SILENCE
from speaker_localization.core.geometry import Geometry
from speaker_localization.core.room.onsets import BLOCK, HOP, Onsets
from speaker_localization.core.room.search import RoomSearch, widen

EXTRA = "room_sounds"
COLUMNS = ("x", "y", "z", "strength", "fresh", "speech")
"""Of each sound. `strength` is its summed correlation in standard deviations, over some time, and
`fresh` is the same for the newest block. `speech` is that block's share of speech."""
# Long sums find people who stay put, and a short one those who walk or have just begun.
MEMORIES = np.array([0.92, 0.5], np.float32)[:, None, None]
SEARCHES = (0, 0, 1)
MOST_DEVIATIONS = 6.0  # for one pair: a few tall peaks may be echoes, or different people's
ENOUGH_PAIRS = 8.6  # fewer cannot add up to a founding strength, so theirs is scaled up
LEAST_SPEECH = 3.0  # weighted bins, below which a block is not searched
PEAK, PEELED = np.arange(-1, 2), 3  # lags round a sound's delays; more in a narrower band


class RoomSounds(Describer):
    def __init__(self, geometry: Geometry, sample_rate: int) -> None:
        framing, count = Framing.at(sample_rate), len(geometry.positions)
        self._first, self._second = geometry.pairs.T.copy()
        self._search = RoomSearch(geometry, framing.hop / sample_rate / HOP)
        self._onsets = Onsets(count, framing.bins)
        self._signals = np.zeros((count, 2 * BLOCK), np.float32)
        self._window = hann(2 * BLOCK) * (2 * BLOCK)
        self._lags = np.arange(-self._search.reach, self._search.reach + 1)
        peeled = round(PEELED * BINS / framing.bins)
        self._peeled = np.arange(-peeled, peeled + 1)
        self._sums = np.zeros((len(MEMORIES), len(self._first), len(self._lags)), np.float32)

    def describe(self, block: Block) -> dict[str, Array]:
        self._signals[:, :BLOCK] = self._signals[:, BLOCK:]
        self._signals[:, BLOCK:] = self._onsets.update(block.spectra)
        speech = float(block.weights.ravel() @ block.masks[0])
        sounds = np.zeros((len(SEARCHES), len(COLUMNS)), np.float32)
        if speech >= LEAST_SPEECH:
            sounds[:, -1] = speech / float(block.weights.sum())
            working = np.array(block.working)
            self._find(self._correlate(), working[self._first] & working[self._second], sounds)
        return {EXTRA: sounds.ravel()}

    def _correlate(self) -> Array:
        """(pair, lag), with a peak where the first microphone's arrival less the second's is."""
        spectra = rfft(self._signals * self._window)
        circular = irfft(spectra[self._first] * spectra[self._second].conj(), overwrite_x=True)
        correlations: Array = circular.take(self._lags, axis=1)
        return correlations

    def _find(self, correlations: Array, live: Array, sounds: Array) -> None:
        """Each sound's peaks are taken away before the next search."""
        self._sums *= MEMORIES
        self._sums += correlations
        pairs = max(int(live.sum()), 1)
        # So weighted, a sum over the pairs has a variance of one by chance.
        weights = (live / math.sqrt(pairs)).astype(np.float32)[:, None]
        sums = np.tanh(_in_deviations(self._sums) / MOST_DEVIATIONS) * (MOST_DEVIATIONS * weights)
        sums *= max(1.0, math.sqrt(ENOUGH_PAIRS / pairs))
        fresh = widen((_in_deviations(correlations) * weights).ravel(), 1)
        fresh -= fresh.mean()
        for row, memory in zip(sounds, SEARCHES, strict=True):
            place = self._search.best(sums[memory])
            cells = self._search.cells(place[None])
            strength = sums[memory].take(cells + PEAK).max(axis=1).sum()
            row[:-1] = *place, strength, fresh.take(cells).sum()
            sums.reshape(len(sums), -1)[:, cells + self._peeled] = 0


def _in_deviations(correlations: Array) -> Array:
    variances = (correlations * correlations).mean(axis=-1, keepdims=True)
    scaled: Array = correlations / np.sqrt(variances + SILENCE)
    return scaled
