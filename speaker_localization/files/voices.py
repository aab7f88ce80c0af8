"""Writes one WAV file for each speaker, all on the same time axis."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import soundfile

from speaker_localization.core.arrays import Array
from speaker_localization.core.errors import InputError
from speaker_localization.core.streams.pcm import to_int16
from speaker_localization.files.atomic import replacing

LONGEST_WAV = 2**31 - 64  # samples of 16 bits
SILENCE = np.zeros(65536, np.int16)


class VoiceFiles:
    def __init__(self, folder: Path, sample_rate: int, stack: ExitStack) -> None:
        self._folder, self._rate, self._stack = folder, sample_rate, stack
        self._scratch: dict[str, Path] = {}
        self.clipped = 0
        """How many samples were beyond full scale."""

    @property
    def labels(self) -> list[str]:
        return list(self._scratch)

    def path(self, label: str) -> Path:
        return self._folder / f"{label}.wav"

    def write(self, label: str, start: int, samples: Array) -> None:
        """Silence fills the time since that speaker's last piece."""
        if start + len(samples) > LONGEST_WAV:
            raise InputError(f"{self.path(label)}: would pass WAV's 4 GB; cut the input in parts")
        self.clipped += int((abs(samples) > 1).sum())
        try:
            # Opened each time: a long recording can have more speakers than files can be open.
            with self._open(label) as file:
                for filled in range(file.seek(0, soundfile.SEEK_END), start, len(SILENCE)):
                    file.write(SILENCE[: start - filled])
                file.write(to_int16(samples))
        except (RuntimeError, AssertionError) as error:  # soundfile asserts on a full disk
            raise InputError(f"{self.path(label)}: cannot be written: {error}") from None

    def pad(self, length: int) -> None:
        for label in self._scratch:
            self.write(label, length, np.zeros(0))

    def _open(self, label: str) -> soundfile.SoundFile:
        if label in self._scratch:
            return soundfile.SoundFile(self._scratch[label], "r+")
        self._scratch[label] = self._stack.enter_context(replacing(self.path(label)))
        return soundfile.SoundFile(self._scratch[label], "w", self._rate, 1, "PCM_16", format="WAV")


@contextmanager
def voice_files(folder: Path, sample_rate: int) -> Iterator[VoiceFiles]:
    """The files appear only if the block succeeds."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            yield VoiceFiles(folder, sample_rate, stack)
    except BaseException:
        with suppress(OSError):
            for path in missing:
                path.rmdir()
        raise
