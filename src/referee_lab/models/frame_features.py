"""What pipeline/stages calls of `features`, until the plain workflow replaces it."""

from referee_lab.models.encoder import torch_precision as features_dtype
from referee_lab.models.features import Encoder

__all__ = ["PURPOSE", "SHELF", "FrameFeatures", "features_dtype"]
SHELF, PURPOSE = "features", "audit.learn"


class FrameFeatures(Encoder):
    of = Encoder.grids
