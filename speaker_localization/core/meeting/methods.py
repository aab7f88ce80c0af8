"""Builds both stages of the method that `meeting.method` names."""

import numpy as np

from speaker_localization.core.config import Config
from speaker_localization.core.delays.describer import Describer
from speaker_localization.core.meeting.paper import PaperDescriber, PaperWearers
from speaker_localization.core.meeting.paths import PathDescriber
from speaker_localization.core.meeting.tracker import MeetingTracker
from speaker_localization.core.meeting.wearers import JointWearers
from speaker_localization.core.tracking.tracker import BearingTracker


def make_describer(config: Config, sample_rate: int) -> Describer:
    if config.meeting.method == "paper":
        return PaperDescriber(config, sample_rate)
    return PathDescriber(config, sample_rate)


def make_meeting_tracker(
    config: Config, bearings: BearingTracker, rng: np.random.Generator
) -> MeetingTracker:
    if config.meeting.method == "paper":
        return MeetingTracker(config, PaperWearers(config, rng), bearings)
    return MeetingTracker(config, JointWearers(config, rng), bearings)
