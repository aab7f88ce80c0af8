"""Joins the parts of learned sectors, for the library, the command line and the nodes."""

from speaker_localization.core.config import Config
from speaker_localization.core.errors import InputError, naming
from speaker_localization.core.geometry import Geometry
from speaker_localization.core.sectors.classifier import SectorClassifier
from speaker_localization.core.sectors.correlation import Correlator
from speaker_localization.core.sectors.layout import Sector
from speaker_localization.core.sectors.learned_field import LearnedField
from speaker_localization.core.sectors.model import SectorModel
from speaker_localization.core.sectors.trainer import Trainer
from speaker_localization.files.sector_model import load_model, save_model

__all__ = [
    "Correlator",
    "Sector",
    "SectorClassifier",
    "SectorModel",
    "Trainer",
    "load_model",
    "make_classifier",
    "make_solver",
    "model_path",
    "save_model",
]


def make_classifier(config: Config) -> SectorClassifier:
    """With the model that `classifier.model` names. Its evidence needs a `Correlator`."""
    return SectorClassifier(config, load_model(model_path(config), config))


def make_solver(config: Config) -> LearnedField:
    """What the tracker uses in place of geometry when `classifier.correct_tracker` is set."""
    model = load_model(model_path(config), config)
    with naming(config.classifier.model):
        return LearnedField(Geometry(config), model)


def model_path(config: Config) -> str:
    if not config.classifier.model:
        raise InputError("classifier.model must name the model's file")
    return config.classifier.model
