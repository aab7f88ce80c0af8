"""Random arrays in random rooms, with people and noises round them, for training the judge."""

from dataclasses import dataclass

import numpy as np
from mixtures import RATE, SPAN, Mixer
from scipy.fft import irfft, rfft
from scipy.ndimage import binary_closing
from scipy.spatial.transform import Rotation

from speaker_localization.core.directions import unit_vector
from speaker_localization.simulation.room import Room, convolve, make_diffuse

PARTS = 4
LENGTH = PARTS * SPAN
STEP = 320  # samples between truths


@dataclass
class Scene:
    stated: np.ndarray  # (microphone, 3)
    audio: np.ndarray  # (sample, microphone)
    active: np.ndarray  # (source, step)
    directions: np.ndarray  # (source, step, 3)
    is_person: np.ndarray  # (source,)
    overhead: bool


def random_array(rng):
    shape = rng.choice(["pair", "line", "ring", "plane", "solid"], p=[0.08, 0.14, 0.45, 0.15, 0.18])
    radius = (
        0.028 * 6 ** (rng.random() ** 1.3) if rng.random() < 0.88 else 0.013 * 40 ** rng.random()
    )
    if shape in ("pair", "line"):
        count = 2 if shape == "pair" else rng.choice([3, 4, 4, 6, 8])
        places = np.linspace(-1, 1, count) + rng.uniform(-0.6, 0.6, count) / count
        return 1.2 * radius * np.outer(places, [0, 1, 0])
    count = rng.choice([3, 4, 6, 8, 12, 16], p=[0.22, 0.38, 0.18, 0.14, 0.04, 0.04])
    angles = (np.arange(count) + rng.random()) * 2 * np.pi / count
    points = unit_vector(angles).T
    if shape != "ring":
        points *= rng.uniform(0.6, 1.2, (count, 1)) * [rng.uniform(0.6, 1), 1, 1]
    if shape == "solid" and count > 3:
        points[:, 2] = np.resize([1, -1], count) * rng.uniform(0.3, 0.8)
    if shape == "plane" and rng.random() < 0.45:
        points = Rotation.from_euler("y", rng.choice([rng.uniform(-0.5, 0.5), np.pi / 2])).apply(
            points
        )
    return radius * (points - points.mean(axis=0))


def random_mount(rng, ceiling_m, reach_m):
    """The array's height, and the limits of a mouth's above it."""
    kind = rng.choice(["head", "low", "ceiling"], p=[0.65, 0.25, 0.1])
    if kind == "head":
        return rng.uniform(0.75, 1.6), (-0.25, 0.7)
    clear_m = 1.25 * reach_m + 0.1
    array_z = clear_m + rng.uniform(0, 0.7) if kind == "low" else ceiling_m - clear_m
    return array_z, (1.1 - array_z, 1.75 - array_z)


def turns(rng, people):
    """(person, sample) gains: taking turns, interrupting, or all at once."""
    gains = np.zeros((people, LENGTH), np.float32)
    style = rng.choice(3, p=[0.5, 0.28, 0.22])
    start, who = int(rng.uniform(-2, 6 if rng.random() < 0.8 else 15) * RATE), 0
    while start < LENGTH:
        length = int(rng.uniform(0.7, 5) * RATE)
        who = (who + rng.integers(1, max(people, 2))) % people
        gains[slice(None) if style == 2 else who, max(start, 0) : max(start + length, 0)] = 1
        pause = rng.uniform(0.1, 1.2) if rng.random() < 0.9 else rng.uniform(2, 6)
        start += int(length * rng.uniform(0.4, 0.8) if style == 1 else length + pause * RATE)
    return gains


def voiced(signal):
    power = (signal[: LENGTH // STEP * STEP].reshape(-1, STEP) ** 2).mean(axis=1)
    loud = power > np.percentile(power[power > 0], 95) / 316 if power.any() else power > 0
    return binary_closing(np.pad(loud, 15), np.ones(15))[15:-15]


def tinted(mixer, signal):
    parts = rfft(signal.reshape(PARTS, SPAN)) * mixer.colour(2.5, (-2, 1.5))
    return mixer.level(irfft(parts).ravel())


def lasting_noise(mixer):
    kind = mixer.rng.choice(5, p=[0.27, 0.26, 0.2, 0.15, 0.12])
    if kind < 2:
        return mixer.excerpt(("music", "effect")[kind], 0.3, LENGTH)
    make = (mixer.impacts, mixer.machine, mixer.motor)[kind - 2]
    first = mixer.level(make())
    parts = [first if kind > 2 else mixer.level(make()) for _ in range(PARTS)]
    comes_and_goes = mixer.rng.random() < 0.25
    return np.concatenate([part * (mixer.gate() if comes_and_goes else 1) for part in parts])


def hear(room, rng, signal, source, microphones, table_z):
    """Rooms differ from the model: a table adds an echo, and a voice is aimed somewhere."""
    direct = room.images(source, microphones, 0)
    echoes = (room.responses(source, microphones) - direct) * 10 ** rng.uniform(-0.25, 0.2)
    if table_z and 0 < 2 * table_z - source[2] < source[2]:
        mirrored = np.r_[source[:2], 2 * table_z - source[2]]
        echoes += rng.uniform(0.3, 0.9) * room.images(mirrored, microphones, 0)
    return convolve(signal, (direct + echoes).astype(np.float32))


def random_scene(mixer: Mixer) -> Scene:
    rng = mixer.rng
    stated = random_array(rng)
    scale = rng.uniform(1, 1.22) if rng.random() < 0.2 and np.ptp(stated[:, 0]) > 1e-6 else 1
    size = rng.uniform([3.5, 3.5, 2.4], [10, 8, 3.6])
    room = Room(size, rng.uniform(0.12, 0.9) if rng.random() < 0.92 else 0.03, RATE, rng)
    array_z, heights = random_mount(rng, size[2], abs(stated[:, 2]).max())
    centre = np.r_[size[:2] * rng.uniform(0.26, 0.74, 2), array_z]
    microphones = centre + scale * stated + rng.normal(0, rng.uniform(0, 0.0015), stated.shape)
    table_z = (centre[2] - rng.uniform(0.15, 0.5)) * (rng.random() < 0.3)
    people = rng.choice(5, p=[0.2, 0.15, 0.3, 0.26, 0.09])
    count = people + (rng.choice(4, p=[0.55, 0.27, 0.13, 0.05]) if people else rng.integers(1, 4))
    reach = np.pi if np.ptp(stated[:, 0]) > 1e-6 else 1.3
    count = min(count, round(4 * reach))  # no more fit in front of a line
    azimuths = np.zeros(0)
    while len(azimuths) != count or (np.diff(np.sort(azimuths)) < 0.4).any():
        azimuths = rng.uniform(-reach + 0.2, reach - 0.2, count)
    gains = turns(rng, people) if people else None
    audio = np.zeros((LENGTH, len(stated)), np.float32)
    active, directions = [], []
    for n, azimuth in enumerate(azimuths):
        distance, height = rng.uniform(0.6 + 1.5 * abs(stated).max(), 3), rng.uniform(*heights)
        walks = n < people and len(stated) <= 6 and rng.random() < 0.1
        speed = rng.uniform(-0.5, 0.5) * walks

        def place(time, azimuth=azimuth, distance=distance, height=height, speed=speed):
            offset = distance * unit_vector(azimuth + 3 * speed * np.sin(time / 3)).T
            return np.clip(centre + offset + [0, 0, height], 0.3, size - 0.3)

        if n < people:
            dry = tinted(mixer, mixer.excerpt("speech", 0.2, LENGTH)) * gains[n]
            dry *= 10 ** rng.uniform(-0.2, 0.2)
        else:
            dry = tinted(mixer, lasting_noise(mixer)) * 10 ** rng.uniform(-0.8, 0.1)
        if walks:
            audio += room.hear_moving(dry, place, lambda _: microphones)
        else:
            audio += hear(room, rng, dry, place(0), microphones, table_z)
        offsets = place(np.arange(LENGTH // STEP) * STEP / RATE) - centre
        directions.append(offsets / np.linalg.norm(offsets, axis=1, keepdims=True))
        active.append(voiced(dry))
    level = np.sqrt((audio**2).mean() * (1.5 if people else 1)) + 1e-6
    source = mixer.babble if rng.random() < 0.6 else np.tile(mixer.machine(), 2 * PARTS)
    starts = rng.integers(len(source) - LENGTH, size=len(stated))
    crowd = make_diffuse(np.stack([source[n : n + LENGTH] for n in starts], 1), microphones, RATE)
    audio += level * mixer.level(crowd, rng.uniform(-30, -4) - 20 * (rng.random() < 0.08))
    audio += level * mixer.level(
        rng.standard_normal(audio.shape, np.float32), rng.uniform(-50, -25)
    )
    audio *= 10 ** rng.uniform(-0.15, 0.15, len(stated))
    is_person = np.arange(count) < people
    return Scene(
        stated,
        0.5 * audio / abs(audio).max(),
        np.array(active),
        np.array(directions),
        is_person,
        array_z > 1.7,
    )
