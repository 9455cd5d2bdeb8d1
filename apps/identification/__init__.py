"""System identification: the impulse response between an input and an output."""

from .analysis import Identification
from .identifier import Identifier, identify

__all__ = ["Identification", "Identifier", "identify"]
