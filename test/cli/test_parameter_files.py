"""Parameter files as people and ROS write them."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from speaker_localization import InputError, load_config
from speaker_localization.files.parameters import preset_names, read_parameters, write_parameters

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
HEAD = "/**:\n  ros__parameters:\n"
PLAIN = f"""{HEAD}    array:
      microphones:
        front: {{channel: 1, x: 0.01, y: 0, z: 0}}
        left: {{channel: 2, x: 0, y: 0.03, z: 0}}
"""
DUMP = """/robot/tdoa_node:
  ros__parameters:
    array:
      fixed_frame: ''
      microphones:
        front:
          channel: 1
          x: 0.01
          y: 0.0
        left:
          channel: 2
          x: 0.0
          y: 0.03
    qos_overrides:
      /parameter_events:
        publisher:
          depth: 1000
    tracker:
      ignore_deg: null
    use_sim_time: false
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "array.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "array.yaml")

    return load


@pytest.mark.parametrize(
    "text",
    [
        DUMP,
        DUMP + DUMP.replace("tdoa_node", "tracker_node"),
        "robot:\n" + "".join(f"  {line}\n" for line in PLAIN.replace("/**", "ears").splitlines()),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "%YAML 1.2\n---\n" + PLAIN.replace("0.01", "1e-2"),
        PLAIN.replace("0.01", "'0.01'").replace("channel: 1", "channel: 1.0"),
        PLAIN + "camera:\n  ros__parameters:\n    capture: {fps: 30}\n",
        HEAD + "    array.microphones.front.x: 5\n" + PLAIN.replace("/**", "tdoa_node"),
        PLAIN + "    headsets:\n",
    ],
)
def test_ordinary_spellings_give_the_same_array(load, text):
    config = load(text)
    assert config.channels == [1, 2]
    assert config.positions.tolist() == [[0.01, 0, 0], [0, 0.03, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "at least two microphones"),
        (PLAIN.replace("ros__", "ros_"), "line 5: .* must stand under .*ros__parameters"),
        (PLAIN.replace("0.01", "0,01"), "line 5: 01 has no value; write a decimal point"),
        (PLAIN.replace("z: 0", "z:0.1"), "line 5: z:0.1 has no value"),
        (PLAIN.replace("    array", "\tarray"), "line 3: .* a tab"),
        (PLAIN.replace("left", "front"), "line 6: .*front.channel is given twice"),
        (PLAIN + "tracker_node:\n  ros__parameters:\n    tracker: {hodl_s: 1}\n", "tracker.hold_s"),
        (DUMP + DUMP.replace("robot", "other").replace("0.03", "0.04"), "under /other/tdoa_node"),
    ],
)
def test_a_mistake_is_refused_with_file_place_and_cause(load, text, cause):
    with pytest.raises(InputError, match=rf"array\.yaml: .*{cause}"):
        load(text)


def test_another_encoding_is_refused(load):
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(PLAIN, "utf-16")


HUGE = {
    "larger than the limit of 1 MB": PLAIN + "#" * 1_000_000,
    "nest": HEAD + "    a: " + "[" * 400_000,
    "more than 24 levels": "{a: " * 200_000,
    "aliases": HEAD
    + "    a0: &a0 [x]\n"
    + "".join(f"    a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
    "at least two": "n:\n ros__parameters:\n"
    + "".join(f"  tracker.k{n}: 1\n" for n in range(9999)),
    "key is longer": HEAD + f"    ? {'k' * 400_000}\n    : {{{'a: 1, ' * 90_000}}}\n",
}
CAPPED = """
import resource, sys
from speaker_localization.process import use_one_thread
use_one_thread()
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
from speaker_localization import InputError, load_config
for path in sys.argv[1:]:
    try:
        load_config(path)
    except InputError as error:
        print(error)
"""


def test_files_that_would_explode_are_refused_under_a_memory_cap(tmp_path):
    paths = [tmp_path / f"{n}.yaml" for n in range(len(HUGE))]
    for path, text in zip(paths, HUGE.values(), strict=True):
        path.write_text(text)
    output = subprocess.check_output([sys.executable, "-c", CAPPED, *paths], text=True)
    for cause, message in zip(HUGE, output.splitlines(), strict=True):
        assert cause in message


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_is_a_compact_array_in_metres(name):
    assert 0.05 < np.ptp(load_config(name).positions, axis=0).max() < 0.15


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(InputError, match=r"neither a file nor a preset.*respeaker_usb_4mic"):
        load_config("respeaker")


texts = st.text() | st.sampled_from(["y", "1e3", "007", "null", "~", "a: b"])
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**17), 10**17)


@seeded
@given(
    texts | numbers | st.booleans() | st.lists(texts, min_size=1) | st.lists(numbers, min_size=1)
)
def test_what_is_written_is_read_back(tmp_path, value):
    write_parameters(tmp_path / "p.yaml", {"some.key": value}, "a\ncomment")
    assert repr(read_parameters(tmp_path / "p.yaml")) == repr({"some.key": value})


@seeded
@given(st.integers(0, len(PLAIN)), st.integers(0, 6), st.text("{}[]:,-?&*!|>'\"#%\n\t\0 ae1.é"))
def test_a_damaged_file_loads_or_is_refused_clearly(load, start, length, junk):
    try:
        config = load(PLAIN[:start] + junk + PLAIN[start + length :])
    except InputError:
        return
    assert np.isfinite(config.positions).all()
