"""System identification: the impulse response between an input and an output."""

from .identifier import Identifier, identify
from .result import Identification

__all__ = ["Identification", "Identifier", "identify"]
