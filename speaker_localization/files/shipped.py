"""What ships with the package: the trained networks, the voices and the demos."""

from functools import cache
from pathlib import Path

import numpy as np

from speaker_localization.core.arrays import Array

DATA = Path(__file__).parent.parent / "data"


@cache
def load_weights(name: str) -> dict[str, Array]:
    with np.load(DATA / f"{name}.npz", allow_pickle=False) as stored:
        return dict(stored)
