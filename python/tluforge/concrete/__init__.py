"""For users of Concrete and Concrete ML: audit a circuit, repair it, or make one from a model."""

from .auditing import Audit, audit
from .compiling import Network, compile
from .processors import ProvedBounds, VerifiedRounding

__all__ = ["Audit", "Network", "ProvedBounds", "VerifiedRounding", "audit", "compile"]
