"""Renders both demos' recordings and truth from their scene files."""

import soundfile

from speaker_localization.files.results import write_results
from speaker_localization.files.shipped import DATA
from speaker_localization.simulation.cases import render_file

QUIETER = {"demo": 12, "meeting": 16}  # makes the files smaller

for name, factor in QUIETER.items():
    (case,) = render_file(DATA / f"{name}_scene.yaml", seed=0).values()
    soundfile.write(DATA / f"{name}.flac", case.audio / factor, case.config.array.sample_rate)
    with (DATA / f"{name}_truth.csv").open("w") as file:
        write_results(file, case.truth[3::4])
