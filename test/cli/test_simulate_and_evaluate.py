import subprocess

import numpy as np
import pytest
import soundfile

from speaker_localization import InputError, load_config
from speaker_localization.files.results import read_results
from speaker_localization.simulation.cases import render_file
from speaker_localization.simulation.room import Room

SCENE = """
room: {size_m: [6, 5, 3], rt60_s: 0.3, seconds: 3}
arrays:
  robot: {config: respeaker_usb_4mic, position_m: [3, 2, 1], yaw_deg: 90}
talkers:
  anna: {sound: cori, position_m: [4, 3, 1], turns_s: [[0.5, 2.5]]}
"""


def run(*words):
    command = ["speaker-localization", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def figures(table):
    names, values = (line.split() for line in table.splitlines()[:2])
    return dict(zip(names, map(float, values[1:]), strict=True))


def test_a_simulated_case_is_localized_and_scored(tmp_path):
    (tmp_path / "scene.yaml").write_text(SCENE)
    case, results = tmp_path / "case", tmp_path / "results.csv"
    assert run("simulate", tmp_path / "scene.yaml", "--out", case).returncode == 0
    assert load_config(case / "array.yaml") == load_config("respeaker_usb_4mic")
    assert soundfile.info(case / "audio.wav").channels == 6
    (anna,) = read_results(case / "truth.csv")[60].speakers
    assert (anna.name, anna.active, anna.position) == ("anna", True, (1, -1, 0))
    assert np.degrees(anna.azimuth) == pytest.approx(-45)

    whole = figures(run("evaluate", case, "--plot", tmp_path / "plot.png").stdout)
    assert whole["error_%"] < 10
    assert whole["azimuth_deg"] < 3
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    run("localize", case / "audio.wav", "--config", case / "array.yaml", "--out", results)
    from_table = figures(run("evaluate", results, "--truth", case / "truth.csv").stdout)
    assert from_table == pytest.approx(whole, abs=0.011)

    again = run("simulate", tmp_path / "scene.yaml", "--out", case)
    assert (again.returncode, "is not empty" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rt60_s", "rt60", "did you mean room.rt60_s"),
        ("[4, 3, 1]", "[7, 3, 1]", "outside the room"),
        ("[4, 3, 1]", "[4, 3]", "anna.position_m must be 3 number"),
        ("[0.5, 2.5]", "[2.5, 0.5]", "in order of time"),
        ("cori", "nobody.wav", "nobody.wav"),
    ],
)
def test_a_bad_scene_is_refused_with_the_cause(tmp_path, old, new, message):
    (tmp_path / "scene.yaml").write_text(SCENE.replace(old, new))
    with pytest.raises(InputError, match=rf"scene\.yaml: .*{message}"):
        render_file(tmp_path / "scene.yaml", 0)


def test_a_room_decays_at_its_reverberation_time():
    room = Room(np.array([6.0, 5, 3]), 0.5, 16000, np.random.default_rng(0))
    response = room.responses(np.array([2.0, 2, 1.5]), np.array([[4.0, 3, 1.2]]))[:, 0]
    left_db = 10 * np.log10(np.cumsum(response[::-1] ** 2)[::-1] / (response**2).sum())
    assert 3 * ((left_db < -5) & (left_db > -25)).sum() / 16000 == pytest.approx(0.5, rel=0.15)


def test_a_name_is_one_talker_however_it_is_typed(tmp_path):
    rows = "time_s,speaker,active,azimuth_deg\n0,Zo\u00eb,1,5\n1,ZOE\u0308,0,5\n2,Bo,1,9\n"
    (tmp_path / "truth.csv").write_text(rows, "utf-8")
    people = [
        (s.id, s.name) for update in read_results(tmp_path / "truth.csv") for s in update.speakers
    ]
    assert people == [(0, "Zo\u00eb"), (0, "Zo\u00eb"), (1, "Bo")]
