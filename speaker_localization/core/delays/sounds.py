"""Finds the sounds in a block, strongest first, each with its delays between microphones.

One correlation over all bins hides a second talker behind the first on a small array. So each
sound claims the bins that fit it, and the search runs again on the bins that are left.
"""

import math
from typing import NamedTuple

import numpy as np

from speaker_localization.core.arrays import Array
from speaker_localization.core.delays.framing import phase_transform
from speaker_localization.core.delays.scan import Scan
from speaker_localization.core.directions import sphere
from speaker_localization.core.distances import distances_between
from speaker_localization.core.evidence import CUES
from speaker_localization.core.geometry import Geometry

MOST_SOUNDS = 3
LEAST_WEIGHT = 0.003
OTHER_SOUND = 0.01  # weight of a bin that is not speech: noises must be seen to be ruled out
FEWEST_BINS, MOST_BINS = 6, 224
WEAKEST = 1.2  # strength below which the search stops
LOWEST_HZ = 150.0
STRICTNESS = 5.0  # how fast a bin's claim falls as its phases stray, for four microphones
LARGEST_STEP_S = 4e-5


class Sounds(NamedTuple):
    delays_s: Array
    cues: Array


def no_sounds(geometry: Geometry) -> Sounds:
    return Sounds(*(np.zeros((0, width), np.float32) for width in (len(geometry.pairs), len(CUES))))


def chance_claims(spans_s: Array, arrivals_s: Array, frequencies_hz: Array, slopes: Array) -> Array:
    """(2, bin): mean and variance of the claim that a direction has on a bin of diffuse sound."""
    count, draws = arrivals_s.shape
    coarse = slice(0, None, 6)
    hertz = frequencies_hz[coarse, None, None]
    rng = np.random.default_rng(0)  # fixed: this is a table, and no seed may change it
    noise = rng.standard_normal((count, draws)) + 1j * rng.standard_normal((count, draws))
    diffuse = np.linalg.cholesky(np.sinc(2 * hertz * spans_s) + 0.01 * np.eye(count)) @ noise
    beams = (phase_transform(diffuse) * np.exp(2j * np.pi * hertz * arrivals_s)).sum(axis=1)
    claims = np.exp((abs(beams) ** 2 - count**2) * slopes[coarse, None])
    moments = claims.mean(axis=1), claims.var(axis=1)
    return np.array([np.interp(frequencies_hz, hertz.ravel(), moment) for moment in moments])


class SoundFinder:
    def __init__(self, geometry: Geometry, frequencies_hz: Array) -> None:
        self._geometry, self._frequencies_hz = geometry, frequencies_hz
        self._scan = Scan(geometry, frequencies_hz)
        self._first, self._second = geometry.pairs.T.copy()
        self._nothing = no_sounds(geometry)
        self.use(np.ones(len(geometry.positions), bool))

    def use(self, working: Array) -> None:
        """Leaves out the microphones that are not marked. At least two must be."""
        positions_s = self._geometry.positions[working] / self._geometry.sound_speed
        hertz, count = self._frequencies_hz, len(positions_s)
        spans_s = distances_between(positions_s)
        coherence = np.sinc(2 * np.outer(spans_s[np.triu_indices(count, 1)], hertz))
        # Where diffuse sound looks much like a plane wave, a bin counts less and must fit better.
        contrast = np.maximum(1 - (coherence**2).mean(axis=0), 0.02)
        slopes = STRICTNESS * (3 / (count - 1)) ** 0.3 / contrast / (count * (count - 1))
        mean, variance = chance_claims(spans_s, positions_s @ sphere(400).T, hertz, slopes)
        omega = 2 * np.pi * hertz
        self._by_bin = np.array([slopes, mean, variance, omega**0, omega, omega**2], np.float32)
        self._worth = (contrast**0.4 * (hertz > LOWEST_HZ)).astype(np.float32)
        self._working = working.astype(np.complex64)
        self._count = count
        microphones = np.eye(len(working), dtype=np.float32)
        self._to_pairs = microphones[:, self._first] - microphones[:, self._second]
        self._to_pairs[:, ~(working[self._first] & working[self._second])] = np.nan

    def find(self, spectra: Array, weights: Array, masks: Array) -> Sounds:
        """Takes (microphone, frame, bin) spectra, (frame, bin) weights, and the speech masks."""
        weights = (weights * self._worth).ravel()
        weights *= masks[1] + OTHER_SOUND
        chosen = (weights > LEAST_WEIGHT).nonzero()[0]
        if len(chosen) < FEWEST_BINS:
            return self._nothing
        if len(chosen) > MOST_BINS:
            chosen = chosen[weights[chosen].argpartition(-MOST_BINS)[-MOST_BINS:]]
        phases = phase_transform(spectra.reshape(len(spectra), -1).take(chosen, axis=1))
        if self._count < len(spectra):
            phases *= self._working[:, None]
        bins = chosen % len(self._worth)
        return self._peel(phases, bins, weights[chosen], masks.take(chosen, axis=1))

    def _peel(self, phases: Array, bins: Array, weights: Array, masks: Array) -> Sounds:
        scan = self._scan
        cross = phases.take(self._first, axis=0) * phases.take(self._second, axis=0).conj()
        basis = scan.basis.take(bins, axis=0).reshape(2 * len(bins), -1)
        by_bin = self._by_bin.take(bins, axis=1)
        slopes, chance_mean, chance_variance, omegas = by_bin[0], by_bin[1], by_bin[2], by_bin[4:]
        summed = np.concatenate([by_bin[3:5], masks])
        total = float(weights.dot(summed[0]))
        arrivals: list[Array] = []
        cues: list[tuple[float, ...]] = []
        while len(cues) < MOST_SOUNDS:
            power = scan.steered_power((cross * weights).view(np.float32).dot(basis))
            point = int(power.argmax())
            lags = scan.arrival_lags[point]
            aligned = phases * scan.advance.take(lags, axis=0).take(bins, axis=1)
            beam = self._working.dot(aligned)
            turned_back = beam.conj()
            claimed = np.exp(((beam * turned_back).real - self._count**2) * slopes)
            claimed *= weights
            support, turns, speech, direct = summed.dot(claimed).tolist()
            spread = math.sqrt((weights * weights).dot(chance_variance))
            strength = (support - float(weights.dot(chance_mean))) / (spread + 1e-9)
            if strength < WEAKEST:
                break
            arrivals.append((omegas * (claimed * turned_back)).dot(aligned.T))
            cues.append((
                strength, support, support / total, power.item(point) / len(cross),
                speech / support, direct / support, turns / support / math.tau, point,
            ))  # fmt: skip
            weights = weights - claimed
        if not cues:
            return self._nothing
        table = np.array(cues, np.float32)
        coarse_s = scan.arrivals_s[table[:, -1].astype(np.intp)]
        return Sounds(self._refine(coarse_s, np.array(arrivals)), table[:, :-1])

    def _refine(self, coarse_s: Array, moments: Array) -> Array:
        """Sub-sample delays, by one Newton step on each microphone's correlation with the beam."""
        step_s = moments[:, 0].imag / np.maximum(moments[:, 1].real, 1e-9)
        arrivals_s = coarse_s - np.maximum(np.minimum(step_s, LARGEST_STEP_S), -LARGEST_STEP_S)
        delays_s: Array = arrivals_s.dot(self._to_pairs)
        return delays_s
