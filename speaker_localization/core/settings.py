"""The settings that all methods share. Each method's folder declares its own."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from speaker_localization.core.arrays import Array
from speaker_localization.core.errors import InputError
from speaker_localization.core.schema import REQUIRED, setting

RATE_LIMITS_HZ = (8000, 192000)


@dataclass(frozen=True)
class Microphone:
    name: str
    channel: int = setting(
        REQUIRED, "Its channel in the audio, counted from 0.", int, limits=(0, 254)
    )
    x: float = setting(REQUIRED, "Forward.", float, unit="m")
    y: float = setting(REQUIRED, "Left.", float, unit="m")
    z: float = setting(0.0, "Up.", unit="m")


def positions_of(microphones: Iterable[Microphone]) -> Array:
    """(microphone, 3)"""
    return np.array([[m.x, m.y, m.z] for m in microphones])


@dataclass(frozen=True)
class ArraySettings:
    frame_id: str = setting("microphone_array", "TF frame in which the positions are given.")
    sample_rate: int = setting(
        16000,
        "Rate to ask the sound card for. A file or audio_info says its own.",
        unit="Hz",
        limits=RATE_LIMITS_HZ,
    )
    temperature_c: float = setting(
        20.0, "Air temperature, which sets the speed of sound.", unit="°C", limits=(-40, 60)
    )
    other_side: bool = setting(
        False,
        "A line or plane of microphones hears both of its sides alike. Report the lower or rear "
        "side instead of the upper or front one.",
    )
    fixed_frame: str = setting(
        "", "Frame, such as odom, in which to track. If set, tracking waits for array_pose."
    )
    parent_frame: str = setting("", "If set, the array is joined to this TF frame at its mount.")
    mount_x: float = setting(0.0, "The array's origin, forward of the parent frame's.", unit="m")
    mount_y: float = setting(0.0, "The array's origin, left of the parent frame's.", unit="m")
    mount_z: float = setting(0.0, "The array's origin, above the parent frame's.", unit="m")
    mount_yaw_deg: float = setting(0.0, "The array's turn to the left.", unit="°")
    mount_pitch_deg: float = setting(0.0, "Then its tilt, nose down.", unit="°")
    mount_roll_deg: float = setting(0.0, "Then its roll, left side up.", unit="°")

    @property
    def sound_speed(self) -> float:
        return 331.3 * math.sqrt(1 + self.temperature_c / 273.15)


@dataclass(frozen=True)
class CaptureSettings:
    device: str = setting("", "The sound card's name, or a part that matches only one card.")
    channels: int = setting(
        0, "Channels to open; 0 opens up to the highest one in use.", limits=(0, 255)
    )
    sample_format: str = setting(
        "S16LE", "What to ask the sound card for.", choices=("S16LE", "S24LE", "S32LE", "F32LE")
    )
    file: str = setting("", "Audio file to play in real time, in place of a sound card.")
    loop: bool = setting(False, "Play the file again and again.")
    external: bool = setting(
        False, "Makes pipeline_node read the audio topics, from audio_common or a bag."
    )


@dataclass(frozen=True)
class TdoaSettings:
    speech_only: bool = setting(True, "False takes every sound for a speaker, claps included.")
    mute_tail_s: float = setting(
        0.4, "How long the echo is ignored after mute turns false.", unit="s", limits=(0, 10)
    )
    mute_timeout_s: float = setting(
        10.0, "A true on mute lapses after this, unless repeated.", unit="s", limits=(0.1, 3600)
    )


@dataclass(frozen=True)
class TrackerSettings:
    hold_s: float = setting(
        0.38,
        "A speaker stays active this long after the last sound.",
        unit="s",
        limits=(0, 10),
        live=True,
    )
    forget_s: float = setting(
        60.0, "A silent speaker keeps their id this long.", unit="s", limits=(1, 3600), live=True
    )
    attention_s: float = setting(
        0.6,
        "Someone must speak this long to become the active speaker.",
        unit="s",
        limits=(0, 30),
        live=True,
    )
    nominal_range_m: float = setting(
        1.5,
        "Distance at which a speaker is shown when range is not measured.",
        unit="m",
        limits=(0.1, 100),
        live=True,
    )
    ignore_deg: tuple[float, ...] = setting(
        (),
        "Sectors of the array's own azimuth to ignore, as pairs: from, then counter-clockwise to.",
        float,
        unit="°",
        limits=(-360, 360),
        is_list=True,
        live=True,
    )
    max_speakers: int = setting(
        8, "Most speakers remembered; the longest silent one makes room.", limits=(1, 32)
    )
    particles: int = setting(256, "Particles for each speaker.", limits=(32, 10000))
    seed: int = setting(0, "Seed of the random generator.", limits=(0, 2**31 - 1))

    def __post_init__(self) -> None:
        if len(self.ignore_deg) % 2:
            raise InputError("tracker.ignore_deg must hold pairs of angles: from, to")
