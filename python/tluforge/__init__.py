"""Checks the lookup tables and rescales of a quantized neural network on every input.

Start with `compile`. All compiling and verifying is done by the program tluforge, which this runs.
"""

from .artifact import Artifact, Input, Site, read
from .calibration import Calibration, calibrate
from .compiling import Result, compile
from .errors import BadInput, SystemFailure
from .evaluation import Evaluation, evaluate
from .forms import Affine, Join, Thresholds
from .report import SiteReport, Witness, Witnesses
from .samples import Samples, load_samples

__all__ = [
    "Affine",
    "Artifact",
    "BadInput",
    "Calibration",
    "Evaluation",
    "Input",
    "Join",
    "Result",
    "Samples",
    "Site",
    "SiteReport",
    "SystemFailure",
    "Thresholds",
    "Witness",
    "Witnesses",
    "calibrate",
    "compile",
    "evaluate",
    "load_samples",
    "read",
]
