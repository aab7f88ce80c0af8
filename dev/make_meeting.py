"""Renders the meeting demo's recording and truth from its scene file."""

import soundfile

from speaker_localization.files.results import write_results
from speaker_localization.files.shipped import DATA
from speaker_localization.simulation.cases import render_file

(meeting,) = render_file(DATA / "meeting_scene.yaml", seed=0).values()
quiet = meeting.audio / 16  # makes a smaller file
soundfile.write(DATA / "meeting.flac", quiet, meeting.config.array.sample_rate)
with (DATA / "meeting_truth.csv").open("w") as file:
    write_results(file, meeting.truth[3::4])
