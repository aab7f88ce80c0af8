"""Options that several verbs share."""

from pathlib import Path

import click

from speaker_localization.core.errors import InputError

INPUT_PATH = click.Path(path_type=Path, allow_dash=True)
OUTPUT_FILE = click.Path(path_type=Path, dir_okay=False)
PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg")

config_option = click.option(
    "--config", "config_name", required=True, metavar="FILE|PRESET", help="The array's parameters."
)


device_option = click.option(
    "--device", help="The sound card to listen to.  [default: capture.device]"
)
pose_option = click.option("--pose", type=INPUT_PATH, help="CSV of the array's poses, if it moves.")


def _check_plot(
    _context: click.Context, _option: click.Parameter, path: Path | None
) -> Path | None:
    if path and path.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{path}: a plot's name must end in one of {', '.join(PLOT_FORMATS)}")
    return path


plot_option = click.option(
    "--plot", type=OUTPUT_FILE, callback=_check_plot, help="Draw the result into this image."
)
