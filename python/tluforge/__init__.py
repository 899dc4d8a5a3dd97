"""The parts of tluforge that need data. All compiling and verifying is the program's."""

from .artifact import Artifact, Input, Site, read
from .calibration import Calibration, calibrate
from .errors import BadInput
from .evaluation import Evaluation, evaluate
from .samples import Samples, load_samples

__all__ = [
    "Artifact",
    "BadInput",
    "Calibration",
    "Evaluation",
    "Input",
    "Samples",
    "Site",
    "calibrate",
    "evaluate",
    "load_samples",
    "read",
]
