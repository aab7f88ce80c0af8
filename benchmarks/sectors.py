"""Figure 4 of Strobel and Rabenstein in a simulated chamber, beside the default method."""

import dataclasses
import itertools
import time

import click
import numpy as np
from scipy.signal import lfilter

from speaker_localization import Config
from speaker_localization.core.geometry import Geometry
from speaker_localization.core.sectors.classifier import SectorClassifier
from speaker_localization.core.sectors.layout import (
    directions_of,
    equal_delay_sectors,
    even_sectors,
)
from speaker_localization.core.sectors.trainer import Trainer
from speaker_localization.localizer import make_estimator, make_tracker
from speaker_localization.simulation.cases import load_sound
from speaker_localization.simulation.room import convolve

RATE = 16000
SECTORS, VISITS = 9, 100
TRAINING_S, VISIT_S = 2500 * 800 / 48000, 225 * 800 / 48000  # the paper's counts of frames
MICROPHONES = np.array([[0, 0.65, 0], [0, -0.65, 0]])
# Relative to the array. The paper gives none of these.
LEFT_M, RIGHT_M, FLOOR_M, RANGE_M = 3.1, -2.7, -1.4, 2.4
REFLECTED, PAST_THE_SCREEN = 0.93, 0.06
NOISE_AT = np.array([-1.6, -1.2, -0.9])
METHODS = {
    "direct": {"method": "direct"},
    "ml": {"method": "ml"},
    "chi-squared": {"comparison": "chi_squared"},
    "default": {},
}
PUBLISHED = {"echoes": (55, 55, 92), "blocked and noisy": (15, 23, 70)}


def response(source, blocked):
    """(sample, microphone): up to two bounces between the side walls, each with a floor bounce."""
    taps, paths = np.arange(1200)[:, None], 0
    for walls in [(), (LEFT_M,), (RIGHT_M,), (LEFT_M, RIGHT_M), (RIGHT_M, LEFT_M)]:
        for floors in (0, 1):
            image = source.copy()
            for wall in walls:
                image[1] = 2 * wall - image[1]
            image[2] += floors * 2 * (FLOOR_M - image[2])
            gain = REFLECTED ** (len(walls) + floors)
            gain *= PAST_THE_SCREEN if blocked and not walls else 1
            metres = np.linalg.norm(image - MICROPHONES, axis=1)
            late = taps - metres / 343 * RATE
            paths += gain / metres * np.sinc(late) * np.exp(-((late / 24) ** 2))
    return paths


def without_pauses(name):
    """The paper counts speech frames."""
    voice = load_sound(name, RATE)
    pieces = voice[: len(voice) // 1600 * 1600].reshape(-1, 1600)
    levels = pieces.std(axis=1)
    return pieces[levels > 0.1 * np.median(levels)].ravel()


def hear(voice, azimuth, seconds, blocked, rng):
    dry = np.resize(np.roll(voice, rng.integers(len(voice))), round(seconds * RATE))
    source = RANGE_M * np.array([np.cos(azimuth), np.sin(azimuth), 0])
    audio = convolve(dry, response(source, blocked))
    audio /= audio.std()
    if blocked:
        rumble = lfilter([1], [1, -0.8], rng.standard_normal(len(dry)))
        noise = convolve(rumble, response(NOISE_AT, blocked=False))
        audio += noise / noise.std() * 10 ** (-6 / 20)
    return (0.05 * audio + 0.001 * rng.standard_normal(audio.shape)).astype(np.float32)


def listener(config, tracks=False):
    return make_estimator(config, RATE, sectors=True, tracks=tracks)


def experiment(blocked, rng):
    """Per cent right for each method at the end of a visit, then for the default after 1 s."""
    config = Config.from_positions(MICROPHONES)
    sectors = equal_delay_sectors(Geometry(config), SECTORS)
    centres = np.radians([sector.azimuth_deg for sector in sectors])
    trainer, man = Trainer(config), without_pauses("john")
    for sector, centre in zip(sectors, centres, strict=True):
        trainer.begin(sector)
        for evidence in listener(config).feed(hear(man, centre, TRAINING_S, blocked, rng)):
            trainer.add(evidence)
    model, classifiers = trainer.finish(), []
    for changes in METHODS.values():
        classifiers.append(SectorClassifier(config, model))
        classifiers[-1].restart(dataclasses.replace(config.classifier, **changes))

    women = itertools.cycle([without_pauses("ljspeech"), without_pauses("cori")])
    estimator, right = listener(config), []
    for azimuth in np.arcsin(rng.uniform(-0.9, 0.9, VISITS)):
        blocks = estimator.feed(hear(next(women), azimuth, VISIT_S, blocked, rng))
        said = [[each.update(block).speakers[0].id for block in blocks] for each in classifiers]
        answers = [*(ids[-1] for ids in said), said[-1][11]]
        right.append(np.equal(answers, np.abs(centres - azimuth).argmin() + 1))
    return 100 * np.mean(right, axis=0)


def costs(rng):
    """CPU seconds to train on ten minutes of eight channels, and ms a second to use the model."""
    angles = np.arange(8) * np.pi / 4
    positions = 0.05 * np.c_[np.cos(angles), np.sin(angles), np.zeros(8)]
    config, voice = Config.from_positions(positions), np.resize(without_pauses("john"), 50 * RATE)
    trainer, training_s, taps = Trainer(config), 0.0, np.arange(-16, 17)[:, None]
    for sector in even_sectors(Geometry(config), 12):
        leads = positions @ directions_of([sector])[0] / 343 * RATE
        audio = convolve(voice, np.sinc(taps + leads))
        audio = (audio + 0.002 * rng.standard_normal(audio.shape)).astype(np.float32)
        start_s = time.process_time()
        trainer.begin(sector)
        for evidence in listener(config, tracks=True).feed(audio):
            trainer.add(evidence)
        training_s += time.process_time() - start_s
    start_s = time.process_time()
    model = trainer.finish()
    training_s += time.process_time() - start_s

    def ms_a_second(estimator, stage):
        start_s = time.process_time()
        for evidence in estimator.feed(audio):
            stage.update(evidence)
        return 1000 * (time.process_time() - start_s) * RATE / len(audio)

    runs = [
        (
            ms_a_second(listener(config), SectorClassifier(config, model)),
            ms_a_second(make_estimator(config, RATE), make_tracker(config)),
        )
        for _ in range(3)
    ]
    return training_s, *np.min(runs, axis=0)


@click.command(help=__doc__)
@click.option("--seeds", default=3, help="Experiments to average.")
def main(seeds):
    print(f"| % right | {' | '.join(METHODS)} | default after 1 s |\n|{' --- |' * 6}")
    for blocked, (name, published) in enumerate(PUBLISHED.items()):
        runs = [experiment(blocked, np.random.default_rng(seed)) for seed in range(seeds)]
        print(f"| {name}, published | {' | '.join(map(str, published))} | | |")
        print(f"| {name}, simulated | {' | '.join(f'{x:.0f}' for x in np.mean(runs, axis=0))} |")
    training_s, classifying, tracking = costs(np.random.default_rng(0))
    print(f"\nEight microphones: training on 600 s takes {training_s:.1f} s of CPU; a second of")
    print(f"speech takes {classifying:.1f} ms to classify and {tracking:.1f} ms to track.")


if __name__ == "__main__":
    main()
