"""Compares speakers with the truth. docs/command-line.md defines the figures."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation, binary_erosion
from scipy.optimize import linear_sum_assignment

from speaker_localization.core.arrays import Array
from speaker_localization.core.directions import apart
from speaker_localization.core.speakers import Speaker, Update

STEP_S = 0.02
STANDS_S = 0.15  # an update counts for this long, unless a newer one comes
HIT = math.radians(20)
MOVED = math.radians(30)  # someone who went this far unheard may get a new id
EDGE_STEPS, LINGER_STEPS = 12, 25  # not scored round each start and end; allowed after an end
TURN_GAP_STEPS, LONGEST_ONSET_STEPS = 50, 100


class Hit(NamedTuple):
    step: int
    person: int
    true: Speaker
    found: Speaker


def score(updates: Sequence[Update], truth: Sequence[Update]) -> dict[str, float]:
    """A figure that does not apply is left out. Both sequences must be in order of time."""
    times = _steps(updates, truth)
    found = _active_at(updates, times)
    people = _people_at(truth, times)
    speaking = np.array([[bool(s and s.active) for s in person] for person in people], bool)
    if not speaking.any():
        return {"phantom_%": 100 * float(np.mean([bool(active) for active in found]))}
    edge = np.ones((1, 2 * EDGE_STEPS + 1))
    required = binary_erosion(speaking, edge, border_value=1)
    after = np.r_[np.zeros(LINGER_STEPS - EDGE_STEPS), np.ones(EDGE_STEPS + LINGER_STEPS + 1)]
    hits = _match(found, people, binary_dilation(speaking, after[None]))
    was_hit = np.zeros_like(speaking)
    for hit in hits:
        was_hit[hit.person, hit.step] = True
    percent = 100 / max(int(required.sum()), 1)
    missed, false = (
        (required & ~was_hit).sum() * percent,
        (sum(map(len, found)) - len(hits)) * percent,
    )
    figures = {"error_%": missed + false, "missed_%": missed, "false_%": false}
    figures |= {"onset_s": _onset_s(speaking, was_hit)}
    figures |= _quality([hit for hit in hits if required[hit.person, hit.step]])
    return {name: float(value) for name, value in figures.items() if not math.isnan(value)}


def held(truth: Sequence[Update], updates: Sequence[Update]) -> Iterator[Update]:
    """The truth at every step at which `score` compares it with the updates."""
    times = _steps(updates, truth)
    for time_s, *people in zip(times.tolist(), *_people_at(truth, times), strict=True):
        yield Update(time_s, tuple(filter(None, people)))


def _steps(*all_series: Sequence[Update]) -> Array:
    end_s = max((series[-1].time_s for series in all_series if series), default=0)
    return np.arange(1, max(round(end_s / STEP_S), 1) + 1) * STEP_S


def _active_at(updates: Sequence[Update], times: Array) -> list[list[Speaker]]:
    latest = np.searchsorted([update.time_s for update in updates], times + 1e-6) - 1
    return [
        [speaker for speaker in updates[n].speakers if speaker.active]
        if n >= 0 and time_s - updates[n].time_s <= STANDS_S
        else []
        for n, time_s in zip(latest, times, strict=True)
    ]


def _people_at(truth: Sequence[Update], times: Array) -> list[list[Speaker | None]]:
    """A row of the truth holds until that person's next row."""
    rows = defaultdict(list)
    for update in truth:
        for speaker in update.speakers:
            rows[speaker.label].append((update.time_s, speaker))
    return [
        [
            own[n][1] if n >= 0 else None
            for n in np.searchsorted([t for t, _ in own], times + 1e-6) - 1
        ]
        for own in rows.values()
    ]


def _match(
    found: list[list[Speaker]], people: list[list[Speaker | None]], allowed: Array
) -> list[Hit]:
    hits = []
    for step, active in enumerate(found):
        present = [
            (n, true)
            for n, person in enumerate(people)
            if allowed[n, step] and (true := person[step])
        ]
        if present and active:
            angles = np.array(
                [[_apart(true, speaker) for speaker in active] for _, true in present]
            )
            for row, column in zip(
                *linear_sum_assignment(np.fmin(angles, 1.05 * HIT)), strict=True
            ):
                if angles[row, column] <= HIT:
                    person, true = present[row]
                    hits.append(Hit(step, person, true, active[column]))
    return hits


def _apart(first: Speaker, second: Speaker) -> float:
    return apart(first.azimuth, second.azimuth)


def _onset_s(speaking: Array, was_hit: Array) -> float:
    waits = []
    for active, hit in zip(speaking, was_hit, strict=True):
        steps = active.nonzero()[0]
        for start in steps[np.diff(steps, prepend=-2 * TURN_GAP_STEPS) > TURN_GAP_STEPS]:
            waits.append(np.r_[hit[start : start + LONGEST_ONSET_STEPS - 1], True].argmax() + 1)
    return float(np.median(waits)) * STEP_S


def _quality(hits: list[Hit]) -> dict[str, float]:
    errors = np.array([_apart(hit.true, hit.found) for hit in hits])
    sigmas = np.array([hit.found.sigma for hit in hits])
    elevations = [abs(hit.true.elevation - hit.found.elevation) for hit in hits]
    squares = [math.dist(hit.true.position[:2], hit.found.position[:2]) ** 2 for hit in hits]
    facings = [apart(hit.true.facing, hit.found.facing) for hit in hits]
    return {
        "azimuth_deg": math.degrees(_mean(errors)),
        "id_switches": _id_switches(hits),
        "covered_%": 100 * _mean((errors <= 2 * sigmas)[np.isfinite(sigmas)]),
        "elevation_deg": math.degrees(_mean(elevations)),
        "position_m": math.sqrt(_mean(squares)),
        "facing_deg": math.degrees(_mean(facings)),
    }


def _mean(values: Array | list[float]) -> float:
    known = np.asarray(values, float)[np.isfinite(values)]
    return float(known.mean()) if len(known) else math.nan


def _id_switches(hits: list[Hit]) -> int:
    last: dict[int, Hit] = {}
    changes = 0
    for hit in hits:
        before = last.get(hit.person, hit)
        changes += before.found.label != hit.found.label and _apart(before.true, hit.true) < MOVED
        last[hit.person] = hit
    uses = {(hit.found.label, hit.person) for hit in hits}
    return changes + len(uses) - len({label for label, _ in uses})
