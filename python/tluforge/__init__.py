"""The parts of tluforge that need data. All compiling and verifying is the program's."""

from .artifact import Artifact, Input, Site, read
from .calibration import Calibration, calibrate
from .errors import BadInput
from .evaluation import Evaluation, evaluate
from .forms import Affine, Join, Thresholds
from .samples import Samples, load_samples

__all__ = [
    "Affine",
    "Artifact",
    "BadInput",
    "Calibration",
    "Evaluation",
    "Input",
    "Join",
    "Samples",
    "Site",
    "Thresholds",
    "calibrate",
    "evaluate",
    "load_samples",
    "read",
]
