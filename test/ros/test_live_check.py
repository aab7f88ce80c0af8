"""`check` and `calibrate` through PortAudio, on a private PulseAudio server."""

import re

import numpy as np
import pytest
import soundfile
from pulse import PulseServer
from rig import CLI
from sounds import SQUARE, scene

from speaker_localization import load_config

PRESET = "respeaker_usb_4mic"


def test_check_prompts_the_talker_and_names_a_dead_microphone(ros, tmp_path):
    positions = load_config(PRESET).positions[[0, 0, 1, 2, 3, 3]]
    audio = scene(positions, 40, (0, 0, 40, 0)) * [0, 1, 1, 0, 1, 0]
    soundfile.write(tmp_path / "talk.wav", audio, 16000)
    pulse = PulseServer(ros)
    pulse.start()
    pulse.play(tmp_path / "talk.wav")
    check = ros.run([*CLI, "check", "--config", PRESET, "--device", "pulse", "--seconds", "3"])
    assert check.wait() == 1
    assert "in front of the array" in check.output
    assert "microphone mic3 (channel 3) is dead" in check.output
    assert check.output.count("FAULT") == 1


def test_calibrate_measures_a_latency_on_the_named_card(ros, tmp_path):
    audio = scene(np.vstack([SQUARE, np.zeros((2, 3))]), 40, (0, 0, 40, 30))
    audio[:, 4] = np.roll(audio[:, 4], 160)
    soundfile.write(tmp_path / "talk.wav", audio, 16000)
    config = ros.config(SQUARE, {"headsets.anna.channels": [4], "capture.channels": 6})
    pulse = PulseServer(ros)
    pulse.start()
    pulse.play(tmp_path / "talk.wav")
    calibrate = ros.run([*CLI, "calibrate", "--config", config, "--device", "pulse"])
    assert calibrate.wait() == 0
    latency_s = float(re.search(r"anna.latency_s: (\S+)", calibrate.output)[1])
    assert latency_s == pytest.approx(0.01, abs=5e-5)
