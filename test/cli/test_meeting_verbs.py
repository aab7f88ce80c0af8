"""`calibrate`, the plot from above, and the shipped meeting."""

import subprocess

import numpy as np
import pytest
import soundfile
from meetings import PEOPLE, config_for, talk
from scipy.signal import resample

from speaker_localization import InputError, Localizer, Speaker, Update, load_config
from speaker_localization.core.meeting.calibration import LatencyMeter
from speaker_localization.core.scoring import score
from speaker_localization.files.parameters import write_parameters
from speaker_localization.files.results import read_results
from speaker_localization.files.shipped import DATA
from speaker_localization.plots.drawing import MOST_UPDATES
from speaker_localization.plots.floor_plan import FloorPlan
from speaker_localization.simulation.cases import changed_parameters

LAID_DOWN = {
    "anna": PEOPLE["anna"].but(range_m=0, height_m=0, worn=((0, 0.01, 0), (0, -0.01, 0))),
    "ben": PEOPLE["ben"].but(range_m=0, height_m=0, worn=((0, 0, 0),)),
    "helper": PEOPLE["cleo"].but(worn=()),
}
AUDIO = talk(LAID_DOWN, "helper", seconds=9.6)


def late(signal, seconds):
    turns = np.fft.rfftfreq(len(signal), 1 / 16000) * seconds
    return np.fft.irfft(np.fft.rfft(signal) * np.exp(-2j * np.pi * turns))


def measure(ben):
    meter = LatencyMeter(config_for(LAID_DOWN), 16000)
    meter.feed(np.c_[AUDIO[:, :8], ben])
    return meter.latency("ben").seconds


def calibrate(folder, *words):
    command = ["speaker-localization", "calibrate", "in.wav", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture
def folder(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.c_[AUDIO[:, :8], late(AUDIO[:, 8], 0.01873)], 16000)
    settings = {"headsets.anna.latency_s": 0.1, "tracker.hold_s": 0.7}
    write_parameters(
        tmp_path / "in.yaml", changed_parameters(config_for(LAID_DOWN, settings=settings))
    )
    return tmp_path


@pytest.mark.parametrize("latency_s", [0, 0.00253, -0.03, 0.25])
def test_latency_is_measured_to_a_centimetre(latency_s):
    assert measure(late(AUDIO[:, 8], latency_s)) == pytest.approx(latency_s, abs=0.01 / 343)


def test_another_clock_is_named():
    with pytest.raises(InputError, match=r"drifts against the array by (4[5-9]|5[0-5]) ppm"):
        measure(resample(AUDIO[:, 8], len(AUDIO) + 8)[: len(AUDIO)])


def test_a_changing_latency_is_refused():
    jumpy = np.r_[AUDIO[:80000, 8], late(AUDIO[:, 8], 0.004)[80000:]]
    with pytest.raises(InputError, match="fixed latency"):
        measure(jumpy)


@pytest.mark.parametrize("level", [0, 0.01, np.nan])
def test_a_deaf_headset_gets_no_latency(level):
    with pytest.raises(InputError, match="ben and the array share too little sound"):
        measure(level * np.random.default_rng(0).standard_normal(len(AUDIO)))


def test_calibrate_changes_only_the_named_headset(folder):
    done = calibrate(folder, "--config", "in.yaml", "--headset", "ben", "--out", "out.yaml")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("headsets.ben.latency_s: 0.0187")
    config = load_config(folder / "out.yaml")
    assert [h.latency_s for h in config.headsets] == pytest.approx([0.1, 0.01873], abs=3e-5)
    assert config.tracker.hold_s == 0.7


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--config", "nao"], "nao: lists no headsets"),
        (["--config", "in.yaml", "--headset", "bob"], "no headset bob, only anna, ben"),
        (["--config", "meeting"], "in.wav: the audio has 9 channels"),
    ],
)
def test_calibrate_refuses_bad_input(folder, words, cause):
    done = calibrate(folder, *words, "--out", "out.yaml")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert cause in done.stderr
    assert not (folder / "out.yaml").exists()


def test_the_shipped_meeting_is_tracked_and_drawn(tmp_path):
    audio, truth = (
        soundfile.read(DATA / "meeting.flac")[0],
        read_results(DATA / "meeting_truth.csv"),
    )
    updates = Localizer(load_config(DATA / "meeting.yaml")).feed(audio)
    figures = score(updates, truth)
    assert figures["error_%"] < 5
    assert figures["position_m"] < 0.07
    assert figures["facing_deg"] < 10
    FloorPlan(updates).save(tmp_path / "plan.svg", "costs $5", truth)
    text = (tmp_path / "plan.svg").read_text()
    assert all(words in text for words in ("anna", "ben", "cleo", "bearing only", "who speaks"))


def test_the_plot_keeps_a_bounded_share_of_a_long_meeting(tmp_path):
    nobody = (Speaker(1, False, name="anna"),)
    plan = FloorPlan(Update(0.08 * n, nobody) for n in range(50000))
    assert MOST_UPDATES / 2 <= len(plan.updates) <= MOST_UPDATES
    plan.save(tmp_path / "plan.png", "nobody was placed")
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
