"""The schema of a study. config/README.md is its reference."""

from referee_lab.config.audit import Audit, ByModel, Check, FromFile
from referee_lab.config.candidates import Candidate
from referee_lab.config.condition import Condition
from referee_lab.config.export import Export
from referee_lab.config.footage import MAX_CLIPS, Clips, Dataset
from referee_lab.config.models import Model, OpenAIModel, TransformersModel, VllmModel, file_name
from referee_lab.config.question import HANDS_VISIBLE, WORDINGS, Question
from referee_lab.config.routing import Agreement, Probe, Route
from referee_lab.config.section import MAX_REPEATS, Section, is_hub_id, local_folder, public_name
from referee_lab.config.study import DEV, TRAIN, Referee, Study, Train

__all__ = [
    "DEV",
    "HANDS_VISIBLE",
    "MAX_CLIPS",
    "MAX_REPEATS",
    "TRAIN",
    "WORDINGS",
    "Agreement",
    "Audit",
    "ByModel",
    "Candidate",
    "Check",
    "Clips",
    "Condition",
    "Dataset",
    "Export",
    "FromFile",
    "Model",
    "OpenAIModel",
    "Probe",
    "Question",
    "Referee",
    "Route",
    "Section",
    "Study",
    "Train",
    "TransformersModel",
    "VllmModel",
    "file_name",
    "is_hub_id",
    "local_folder",
    "public_name",
]
