"""Renders the demo's recording, parameters and truth from its scene file."""

import soundfile

from speaker_localization.files.parameters import write_parameters
from speaker_localization.files.results import write_results
from speaker_localization.files.shipped import DATA
from speaker_localization.simulation.cases import changed_parameters, render_file

(demo,) = render_file(DATA / "demo_scene.yaml", seed=0).values()
quiet = demo.audio / 12  # makes a smaller file
soundfile.write(DATA / "demo.flac", quiet, demo.config.array.sample_rate)
write_parameters(DATA / "demo.yaml", changed_parameters(demo.config))
with (DATA / "demo_truth.csv").open("w") as file:
    write_results(file, demo.truth[3::4])
