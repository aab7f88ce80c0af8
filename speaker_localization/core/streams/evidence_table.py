"""The format of the `tdoa` topic: one record for each block. docs/nodes.md describes it."""

import math
import zlib
from functools import lru_cache
from typing import Any

import numpy as np

from speaker_localization.core.arrays import Array
from speaker_localization.core.config import Config
from speaker_localization.core.delays.sounds import MOST_SOUNDS
from speaker_localization.core.errors import InputError
from speaker_localization.core.evidence import CUES, Evidence
from speaker_localization.core.geometry import Geometry

VERSION = 1
_OWN_FIELDS = (
    "version", "geometry", "time_s", "sounds", "pairs", "delays_s", "strength", "speech", "cues",
)  # fmt: skip
# A field's description outweighs its numbers, so the cues that people seldom plot share one.
_SENT = [
    CUES.index(cue)
    for cue in ("strength", "speech", "support", "share", "peak", "direct", "frequency_hz")
]
_RESTORED = np.argsort(_SENT)


class EvidenceTable:
    def __init__(self, config: Config) -> None:
        geometry = Geometry(config)
        worn = [(headset.name, *headset.channels) for headset in config.headsets]
        self._fingerprint = zlib.crc32(repr(worn).encode(), geometry.fingerprint)
        channels = np.array([microphone.channel for microphone in config.microphones])
        self._pair_count = len(geometry.pairs)
        self._pairs = channels[geometry.pairs].ravel()

    def encode(self, evidence: Evidence) -> Array:
        """One record. Unused places for sounds hold NaN, so that the layout stays the same."""
        count = len(evidence.cues)
        delays = np.full((MOST_SOUNDS, self._pair_count), np.nan, np.float32)
        cues = np.full((MOST_SOUNDS, len(CUES)), np.nan, np.float32)
        delays[:count], cues[:count] = evidence.delays_s, evidence.cues
        extras = tuple((name, a.dtype.str, a.shape) for name, a in evidence.extras.items())
        head = VERSION, self._fingerprint, evidence.time_s, count, self._pairs
        by_cue = cues.T[_SENT]
        record = (*head, delays.ravel(), *by_cue[:2], by_cue[2:].ravel(), *evidence.extras.values())
        return np.array([record], _layout(self._pair_count, extras))

    def decode(self, table: Array) -> list[Evidence]:
        """Takes what `point_table.read_records` gives. Refuses other versions and geometries."""
        names = table.dtype.names or ()
        if "version" not in names or "geometry" not in names:
            raise InputError("is not delay evidence: it has no version and geometry")
        try:
            return [self._decode(record, names) for record in table]
        except InputError:
            raise
        except (ValueError, IndexError):
            raise InputError("is damaged: a field is missing or has the wrong size") from None

    def _decode(self, record: Any, names: tuple[str, ...]) -> Evidence:
        if record["version"][0] != VERSION:
            raise InputError(
                f"is in format {record['version'][0]}, and this release reads format {VERSION}: "
                "make it again from the audio"
            )
        if record["geometry"][0] != self._fingerprint:
            raise InputError(
                "was made with other microphones or headsets: use the same parameter file"
            )
        count, time_s = int(record["sounds"][0]), float(record["time_s"][0])
        delays = record["delays_s"].reshape(-1, self._pair_count)[:count].astype(np.float32)
        sent = np.concatenate([record["strength"], record["speech"], record["cues"]], dtype="f4")
        cues = sent.reshape(len(CUES), -1)[_RESTORED, :count].T.copy()
        if not math.isfinite(time_s + cues.sum()) or not len(delays) == len(cues) == count:
            raise InputError("is damaged: its time or cues are not numbers")
        extras = {name: record[name].copy() for name in names if name not in _OWN_FIELDS}
        return Evidence(time_s, delays, cues, extras)


@lru_cache(maxsize=16)
def _layout(pairs: int, extras: tuple[tuple[str, str, tuple[int, ...]], ...]) -> "np.dtype[Any]":
    return np.dtype(
        [
            ("version", "<u4"),
            ("geometry", "<u4"),
            ("time_s", "<f8"),
            ("sounds", "<u4"),
            ("pairs", "u1", (2 * pairs,)),
            ("delays_s", "<f4", (MOST_SOUNDS * pairs,)),
            ("strength", "<f4", (MOST_SOUNDS,)),
            ("speech", "<f4", (MOST_SOUNDS,)),
            ("cues", "<f4", (MOST_SOUNDS * (len(CUES) - 2),)),
            *extras,
        ]
    )
