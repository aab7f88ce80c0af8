"""Errors beside ODAS's and pyroomacoustics', on folders of cases or on simulated ones."""

import itertools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pyroomacoustics
import soundfile
from cases import write_cases
from odas import odas_options, read_frames, run_odas, speakers
from scipy.signal import resample_poly, stft

from speaker_localization import Speaker, Update, load_config
from speaker_localization.cli.evaluate import find_cases, format_table, localize_case, with_mean
from speaker_localization.core.directions import angles_of
from speaker_localization.core.scoring import score
from speaker_localization.files.poses import read_poses
from speaker_localization.files.results import read_results

ODAS_RULES = list(itertools.product((0.5, 0.9), (0.3, 0.5), (30, 45)))
MUSIC_HOP_S, MUSIC_FRAMES, MUSIC_EVERY = 0.016, 31, 8


def norm_music(case, truth):
    """NormMUSIC on the last half second, told how many people speak."""
    config = load_config(case / "array.yaml")
    audio, rate = soundfile.read(case / "audio.wav")
    spectra = stft(resample_poly(audio[:, config.channels], 16000, rate).T, nperseg=512)[2]
    reach = 90 if np.ptp(config.positions[:, 0]) < 0.01 else 180
    finder = pyroomacoustics.doa.NormMUSIC(
        config.positions.T, 16000, 512, azimuth=np.radians(np.arange(-reach, reach))
    )
    times, updates = [update.time_s for update in truth], []
    for end in range(MUSIC_EVERY, spectra.shape[2], MUSIC_EVERY):
        time_s, found = end * MUSIC_HOP_S, []
        now = truth[min(np.searchsorted(times, time_s), len(truth) - 1)].speakers if truth else ()
        if count := min(sum(speaker.active for speaker in now), len(spectra) - 1):
            recent = spectra[:, :, max(end - MUSIC_FRAMES, 0) : end]
            finder.locate_sources(recent, num_src=count, freq_range=[300, 4000])
            found = [Speaker(0, True, azimuth) for azimuth in finder.azimuth_recon]
        updates.append(Update(time_s, tuple(found)))
    return in_fixed_frame(updates, case)


def in_fixed_frame(updates, case):
    """The peers know no poses, so a turning array's yaw is added to their answers."""
    if not (case / "pose.csv").exists():
        return updates
    poses, turned = read_poses(case / "pose.csv"), []
    for update in updates:
        if pose := poses.for_block(update.time_s):
            yaw = angles_of(pose.rotation[:, 0])[0]
            found = [replace(speaker, azimuth=speaker.azimuth + yaw) for speaker in update.speakers]
            turned.append(Update(update.time_s, tuple(found)))
    return turned


def odas_at_its_best(binary, stock, cases, truths, scratch):
    """The one rule for "active" that gives ODAS the least error over these cases."""
    by_rule = {rule: {} for rule in ODAS_RULES}
    for name, case in cases.items():
        run_odas(binary, stock, case / "audio.wav", load_config(case / "array.yaml"), scratch)
        frames = read_frames(scratch)
        for rule, figures in by_rule.items():
            figures[name] = score(in_fixed_frame(speakers(frames, *rule), case), truths[name])
    return min(by_rule.values(), key=lambda rows: sum(r.get("error_%", 0) for r in rows.values()))


def report(title, figures):
    print(f"\n{title}\n{format_table(with_mean(figures))}", flush=True)


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, path_type=Path))
@odas_options
@click.option("--seed", default=1, help="For the simulated cases, when no folder is given.")
def main(folders, binaries, stock, seed):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if not folders:
            write_cases(scratch / "cases", seed)
        found = [case for folder in folders or [scratch / "cases"] for case in find_cases(folder)]
        cases = {f"{case.parent.name}/{case.name}": case for case in found}
        truths = {name: read_results(case / "truth.csv") for name, case in cases.items()}
        ours = {name: score(localize_case(case), truths[name]) for name, case in cases.items()}
        report("speaker_localization", ours)
        for binary in binaries[:1]:
            report("ODAS", odas_at_its_best(binary, stock, cases, truths, scratch))
        started_s = time.process_time()
        results = {name: norm_music(case, truths[name]) for name, case in cases.items()}
        cpu_ms = (
            1000 * (time.process_time() - started_s) / sum(u[-1].time_s for u in results.values())
        )
        music = {name: score(updates, truths[name]) for name, updates in results.items()}
        for figures in music.values():
            figures.pop("id_switches", None)  # it has no ids
        report(f"NormMUSIC, told how many speak ({cpu_ms:.0f} CPU ms per audio second)", music)


if __name__ == "__main__":
    main()
