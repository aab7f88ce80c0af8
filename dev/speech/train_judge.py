"""Trains the judge with PyTorch: train_judge.py FOLDER EPOCHS WEIGHTS.npz."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from speaker_localization.core.particles import TAILS

RIGHT, WRONG = np.radians([9, 18])  # azimuth errors; those between are partly right
BATCH, HELD_OUT = 512, 30000
LAYERS = {"first": 0, "second": 3, "last": 5}


def losses(outputs, errors):
    """Cross-entropy of being a speaker, and the Student-t loss of a speaker's errors."""
    right = ((WRONG - errors[:, 0].abs()) / (WRONG - RIGHT)).clamp(0, 1)
    judging = nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], right)
    log_spreads, (azimuth, seen, true) = outputs[:, 1:3], errors.nan_to_num().T
    left = torch.stack([azimuth, seen * (1 + outputs[:, 3]) - true], 1)
    scaled = left * (-log_spreads).exp()
    misfit = log_spreads + (TAILS + 1) / 2 * torch.log1p(scaled**2 / TAILS)
    return judging, (misfit * errors[:, :2].isfinite() * (right[:, None] > 0)).mean()


def main(folder, epochs, target):
    torch.manual_seed(0)
    files = [np.load(path) for path in sorted(folder.glob("sounds-*.npz"))]
    features, errors = (
        torch.from_numpy(np.concatenate([file[name] for file in files]))
        for name in ("features", "errors")
    )
    centre, spread = features.mean(0), features.std(0)
    features = (features - centre) / spread
    network = nn.Sequential(
        *(nn.Linear(len(centre), 96), nn.ReLU(), nn.Dropout(0.1)),
        *(nn.Linear(96, 48), nn.ReLU(), nn.Linear(48, 4)),
    )
    network[-1].bias.data[1:3] = -3
    count = len(features) - HELD_OUT
    steps = count // BATCH
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=epochs * steps)
    for epoch in range(epochs):
        network.train()
        for batch in (HELD_OUT + torch.randperm(count))[: steps * BATCH].split(BATCH):
            optimiser.zero_grad()
            judging, spreading = losses(network(features[batch]), errors[batch])
            (judging + 0.2 * spreading).backward()
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            held_out = losses(network.eval()(features[:HELD_OUT]), errors[:HELD_OUT])
        print(f"epoch {epoch + 1}: held-out losses {held_out[0]:.4f} {held_out[1]:.4f}", flush=True)
    weights = {name: network[n].weight.data.T for name, n in LAYERS.items()}
    weights |= {f"{name}_bias": network[n].bias.data for name, n in LAYERS.items()}
    weights["first"] = weights["first"] / spread[:, None]
    weights["first_bias"] = weights["first_bias"] - centre @ weights["first"]
    np.savez_compressed(target, **{name: value.numpy().copy() for name, value in weights.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
