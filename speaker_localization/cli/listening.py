"""From a verb's input to delay evidence, with a progress bar and warnings."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from tqdm import tqdm

from speaker_localization.cli.inputs import AudioSource
from speaker_localization.cli.options import with_progress
from speaker_localization.core.config import Config
from speaker_localization.core.delays.describer import Describer
from speaker_localization.core.evidence import Evidence
from speaker_localization.files.audio import Recording
from speaker_localization.files.bags import Bag
from speaker_localization.localizer import make_estimator


class Use(Enum):
    """What the evidence is for. Only what that needs is computed."""

    TRACK = auto()
    CLASSIFY = auto()
    TRAIN = auto()


@contextmanager
def open_evidence(
    source: AudioSource, bag: Bag | None, config: Config, use: Use
) -> Iterator[Iterator[Evidence]]:
    """`bag` is `source.bag()`. If it holds no audio, its `tdoa` topic is read instead."""
    if not bag:
        with source.open(config) as recording:
            yield listen(recording, config, use)
    elif bag.has_audio:
        recording = bag.recording()
        recording.check(config)
        yield listen(recording, config, use)
    else:
        yield bag.evidence(config)


def listen(
    recording: Recording, config: Config, use: Use, *, progress: bool = True
) -> Iterator[Evidence]:
    describers: list[Describer] = []
    if use is not Use.TRACK:
        from speaker_localization.core.sectors.correlation import Correlator  # only if needed

        describers.append(Correlator(config, recording.sample_rate))
    estimator = make_estimator(
        config, recording.sample_rate, describers, tracks=use is not Use.CLASSIFY
    )
    told: set[str] = set()
    for piece in with_progress(recording) if progress else recording.pieces:
        yield from estimator.feed(piece)
        if recording.duration_s is None:  # a pipe, whose reader is waiting
            sys.stdout.flush()
        for finding in estimator.findings:
            if finding not in told:
                told.add(finding)
                warn(f"{recording.name}: {finding}")


def warn(text: str) -> None:
    tqdm.write(f"warning: {text}", file=sys.stderr)
