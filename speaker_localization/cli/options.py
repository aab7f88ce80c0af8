"""Options and progress reporting that several verbs share."""

from collections.abc import Iterator
from pathlib import Path

import click
from tqdm import tqdm

from speaker_localization.core.arrays import Array
from speaker_localization.core.errors import InputError
from speaker_localization.files.audio import Recording

INPUT_PATH = click.Path(path_type=Path, allow_dash=True)
OUTPUT_FILE = click.Path(path_type=Path, dir_okay=False)
PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg")

config_option = click.option(
    "--config", "config_name", required=True, metavar="FILE|PRESET", help="The array's parameters."
)


def _check_plot(
    _context: click.Context, _option: click.Parameter, path: Path | None
) -> Path | None:
    if path and path.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{path}: a plot's name must end in one of {', '.join(PLOT_FORMATS)}")
    return path


plot_option = click.option(
    "--plot", type=OUTPUT_FILE, callback=_check_plot, help="Draw the result into this image."
)


def with_progress(recording: Recording) -> Iterator[Array]:
    """The recording's pieces, with a bar on standard error if that is a terminal."""
    with tqdm(
        total=recording.duration_s, unit="s", unit_scale=True, disable=None, leave=False
    ) as bar:
        for piece in recording.pieces:
            yield piece
            bar.update(len(piece) / recording.sample_rate)
