"""Moving arrays, echo and the robot's own noises, in simulated rooms."""

import numpy as np
import pytest
from sounds import PAIR, SQUARE, apart_deg

from speaker_localization import Config, Localizer, Pose, PoseHistory
from speaker_localization.core.scoring import score
from speaker_localization.simulation.cases import load_sound
from speaker_localization.simulation.description import Scene
from speaker_localization.simulation.scene import render

pytest.importorskip("pyroomacoustics")
ROBOT = [3.2, 3.0, 1.2]


def simulate(positions, keys, settings=None, sound=load_sound):
    config = Config.from_positions(positions, settings)
    keys = {"room.size_m": [7, 6, 2.8], "arrays.a.config": "", "arrays.a.position_m": ROBOT, **keys}
    return render(Scene.from_keys(keys), lambda _: config, sound, np.random.default_rng(3))["a"]


def talker(name, position, turns=()):
    own = {"sound": name, "position_m": position, "turns_s": turns}
    return {f"talkers.{name}.{key}": value for key, value in own.items()}


def track(rendering, audio=None):
    poses = PoseHistory() if rendering.poses else None
    for time_s, pose in rendering.poses:
        poses.add(time_s, pose)
    return Localizer(rendering.config, poses=poses).feed(
        rendering.audio if audio is None else audio
    )


@pytest.mark.parametrize(("place", "azimuth_deg"), [([1.9, 4.3, 1.3], 135), ([4.5, 4.3, 1.3], 45)])
def test_turning_tells_front_from_back_on_two_microphones(place, azimuth_deg):
    turn = {"room.seconds": 6, "room.rt60_s": 0.3, "arrays.a.yaw_deg": [2, 0, 3.5, -35]}
    updates = track(simulate(PAIR, turn | talker("john", place)))
    (before,), (after,) = updates[22].speakers, updates[-1].speakers
    assert apart_deg(before.azimuth, 45) < 10
    assert apart_deg(after.azimuth, azimuth_deg) < 10
    assert after.id == before.id


def test_driving_gives_range_and_standing_does_not():
    drive = {"room.seconds": 8, "arrays.a.position_m": [2, 2.2, 2, 1.2, 7, 4.2, 2, 1.2]}
    updates = track(simulate(SQUARE, drive | talker("ljspeech", [3.6, 4.0, 1.4])))
    assert not any(speaker.has_range for update in updates[:25] for speaker in update.speakers)
    (speaker,) = updates[-1].speakers
    assert speaker.position[:2] == pytest.approx([3.6, 4.0], abs=0.25)
    assert 0.01 < speaker.position_sigma_m < 0.3


def test_someone_who_interrupts_the_ignored_loudspeaker_is_found():
    keys = {"room.seconds": 8, "talkers.cori.level_db": -6}
    keys |= talker("cori", [3.45, 3.0, 1.1]) | talker("john", [2.4, 4.0, 1.4], [3, 7])
    updates = track(simulate(SQUARE, keys, {"tracker.ignore_deg": [-25, 25]}))
    heard = [(u.time_s, s.azimuth) for u in updates for s in u.speakers if s.active]
    assert all(3 < time_s < 7.7 and apart_deg(azimuth, 128.7) < 10 for time_s, azimuth in heard)
    assert len(heard) * 0.08 > 2.5


def test_a_quiet_talker_beside_a_machine_is_found_and_held():
    keys = {"room.seconds": 12, "noises.fan.sound": "hiss", "noises.fan.level_db": 5}
    keys |= {"noises.fan.position_m": [4.4, 2.2, 1.0]} | talker("john", [2.0, 4.4, 1.4], [2, 11])
    rendering = simulate(SQUARE, keys)
    assert score(track(rendering), rendering.truth)["error_%"] < 30


@pytest.mark.parametrize(("array_z", "mouth"), [(1.2, [4.6, 4.0, 1.35]), (0.4, [4.0, 3.7, 1.5])])
def test_echo_does_not_lift_a_level_arrays_speakers(array_z, mouth):
    keys = {"room.seconds": 6, "room.rt60_s": 0.6, "arrays.a.position_m": [3.2, 3.0, array_z]}
    rendering = simulate(SQUARE, keys | talker("john", mouth))
    assert score(track(rendering), rendering.truth)["elevation_deg"] < 9


def test_servo_noise_during_a_turn_neither_loses_nor_invents_a_speaker():
    keys = {"room.seconds": 8, "arrays.a.yaw_deg": [3, 0, 5, 90]}
    rendering = simulate(SQUARE, keys | talker("ljspeech", [4.4, 3.9, 1.4]))
    time = np.arange(32000) / 16000
    phase = 2 * np.pi * np.cumsum(250 + 500 * np.sin(np.pi * time / 2)) / 16000
    whine = sum(np.sin(n * phase) / n**0.5 for n in range(1, 10))
    whine += np.random.default_rng(1).standard_normal(len(time)) * (1 + np.sin(phase / 8)) / 2
    audio = rendering.audio.copy()
    # Fixed to the head, so its delays do not change as the head turns.
    shaken = np.stack([np.roll(whine, lag) for lag in (2, 1, 0, 1)], axis=1)
    audio[48000:80000] += shaken * audio.std() / shaken.std()
    updates = track(rendering, audio)
    assert {speaker.id for update in updates for speaker in update.speakers} == {1}
    assert score(updates, rendering.truth)["error_%"] < 10


def test_no_update_is_made_up_where_the_pose_is_unknown():
    rendering = simulate(SQUARE, {"room.seconds": 3} | talker("john", [4.4, 3.9, 1.4]))
    poses = PoseHistory()
    for time_s in (1.0, 1.2):
        poses.add(time_s, Pose(np.eye(3), np.zeros(3)))
    localizer = Localizer(rendering.config, poses=poses)
    times = [update.time_s for update in localizer.feed(rendering.audio)]
    assert times == pytest.approx(np.arange(14, 22) * 0.08)
    assert localizer.blocks_without_pose == 37 - 8
